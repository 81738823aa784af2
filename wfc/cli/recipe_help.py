"""`wfc run NAME --help`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from wfc.cli.output import print_result
from wfc_compiler import ir
from wfc_compiler.text import one_line
from wfc_compiler.values.types import as_text
from wfc_runtime.service.launch import find_target
from wfc_runtime.workspace.project import Project


def print_recipe_help(
    name: str, workspace: Path | None, add_dirs: list[Path] | None, taken: Collection[str], formatter: Any
) -> None:
    """`workspace` is None if the flag named no folder."""
    project = Project(Path(workspace or "."), [*map(Path, add_dirs or ())])
    recipe = find_target(project, name).plan.recipe
    formatter.write_usage(f"wfc run {one_line(name)}", "[INPUTS] [OPTIONS]" if recipe.inputs else "[OPTIONS]")
    if recipe.description:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(one_line(recipe.description, 2000))
    if recipe.inputs:
        with formatter.section("Inputs"):
            formatter.write_dl(_rows(recipe, taken))
    formatter.write_paragraph()
    formatter.write_text("`wfc run --help` lists the options.")
    print_result(formatter.getvalue().rstrip())


def _rows(recipe: ir.Recipe, taken: Collection[str]) -> list[tuple[str, str]]:
    """An input whose name is among the `taken` flags can be given only the long way."""
    rows = []
    for name, wanted in recipe.input_types.items():
        flag = f"--input {name}=" if f"--{name}" in taken or not name.replace("-", "_").isidentifier() else f"--{name} "
        value = "JSON" if wanted.kind in ("array", "object") else "VALUE"
        need = "required" if wanted.default is None else f"default: {as_text(wanted.default) or 'empty'}"
        standing = "; ".join(filter(None, (recipe.input_hints[name], need)))
        rows.append((one_line(flag + value), one_line(f"{wanted.description} [{standing}]", 600)))
    return rows
