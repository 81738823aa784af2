"""`wfc compile`."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec import Struct

from wfc.cli.options import AddDirs, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc.cli.validate import Recipes, Strict, fails, gather, show, tally
from wfc.presentation.wording import counted
from wfc_compiler.analysis.sessions import count_sessions
from wfc_compiler.diagnostics.report import json_document
from wfc_compiler.emit.module import module_name, render_module
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan
from wfc_compiler.text import one_line
from wfc_runtime.system.files import read_plain_file
from wfc_runtime.workspace.discovery import Found, select_recipes, shown
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import PLAN_SUFFIX

CHANGES_SHOWN = 4  # Lines removed, and as many added, for each file that is out of date.


class Compiled(Struct):
    recipe: str
    plan: str
    module: str
    sessions: dict[str, int]


class Stale(Struct):
    file: str
    reason: Literal["missing", "out of date", "its recipe is gone"]
    diff: list[str] = []


def compile_recipes(
    recipes: Recipes = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where to write. Default: generated/.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and fail if DIR is out of date.")] = False,
    strict: Strict = False,
    as_json: Json = False,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
) -> None:
    """Check recipes, then write each one's plan and machine module. If any has an error, nothing is written.

    \b
    Example:
      wfc compile .kiro/workflows/release.workflow.yaml -o generated
    """
    project = Project(workspace, add_dirs)
    found, whole_folders = select_recipes(project, recipes or [])
    folder = (output or project.workspace / "generated").absolute()
    _refuse_clashes(found)
    diagnostics, notes = gather(project, found)
    failed = fails(diagnostics, strict)
    try:
        compiled, changed = _compile([r for r in found if r.analysis.recipe] if check or not failed else [], folder)
        stale = [_describe(path, content) for path, content in changed.items()] if check else []
        stale += _orphans(found, folder) if whole_folders else []
        if changed and not check:
            _write(changed, folder)
    except OSError as error:
        raise Refusal(f"cannot use {shown(folder)}: {error.strerror}", code="file_error") from None
    if as_json:
        print_json(json_document(diagnostics) | {"notes": notes, "compiled": compiled, "stale": stale})
    else:
        show(diagnostics, sys.stderr)
        if check:
            _report_check(stale, len(compiled), folder)
        else:
            _report_written(compiled, stale)
        if failed:
            print_note(f"Found {tally(diagnostics)}{'' if check else '; nothing was written'}.")
    raise typer.Exit(int(failed or (check and bool(stale))))


def _refuse_clashes(found: Sequence[Found]) -> None:
    # Folded, because the folder may be checked out on a file system that ignores case.
    owners: dict[str, Found] = {}
    for recipe in found:
        if (other := owners.setdefault(module_name(recipe.name).casefold(), recipe)) is not recipe:
            raise Refusal(
                f"{shown(other.path)} and {shown(recipe.path)} would write the same file; rename one",
                code="already_exists",
            )


def _compile(found: Sequence[Found], folder: Path) -> tuple[list[Compiled], dict[Path, bytes]]:
    """Also returns the outputs that are not already in `folder`."""
    compiled = []
    changed: dict[Path, bytes] = {}
    for recipe in found:
        plan = make_plan(recipe.analysis.require())
        plan_path, module_path = folder / f"{recipe.name}{PLAN_SUFFIX}", folder / module_name(recipe.name)
        outputs = {plan_path: dump_plan(plan), module_path: render_module(plan).encode()}
        changed |= {path: content for path, content in outputs.items() if _stored(path) != content}
        sessions = count_sessions(plan.recipe)._asdict()
        compiled.append(Compiled(shown(recipe.path), shown(plan_path), shown(module_path), sessions))
    return compiled, changed


def _stored(path: Path) -> bytes | None:
    try:
        return read_plain_file(path).replace(b"\r\n", b"\n")  # Git may have changed the line ends.
    except FileNotFoundError:
        return None


def _describe(path: Path, content: bytes) -> Stale:
    if (stored := _stored(path)) is None:
        return Stale(shown(path), "missing")
    old, new = (data.decode(errors="replace").split("\n") for data in (stored, content))
    sides = (("-", old, set(new)), ("+", new, set(old)))
    only = ([f"{sign} {one_line(line, 116)}" for line in lines if line not in other] for sign, lines, other in sides)
    return Stale(shown(path), "out of date", [line for lines in only for line in lines[:CHANGES_SHOWN]])


def _orphans(found: Sequence[Found], folder: Path) -> list[Stale]:
    stems = {path.name.removesuffix(PLAN_SUFFIX) for path in folder.glob(f"*{PLAN_SUFFIX}")}
    stems -= {recipe.name for recipe in found}
    wanted = {module_name(recipe.name) for recipe in found}
    names = (name for stem in sorted(stems) for name in (stem + PLAN_SUFFIX, module_name(stem)) if name not in wanted)
    return [Stale(shown(folder / name), "its recipe is gone") for name in names if (folder / name).exists()]


def _write(contents: dict[Path, bytes], folder: Path) -> None:
    """Every file is written in full before any takes its place."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = {path: folder / f".{os.urandom(8).hex()}.tmp" for path in contents}
    try:
        for path, draft in drafts.items():
            with open(draft, "xb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def _report_written(compiled: Sequence[Compiled], orphans: Sequence[Stale]) -> None:
    for entry in compiled:
        least, most = entry.sessions.values()
        sessions = ("" if least == most else f"{least:,} to ") + counted(most, "agent session")
        print_result(f"{entry.recipe} -> {entry.plan}, {entry.module} ({sessions})")
    for orphan in orphans:
        print_note(f"note: {orphan.file}: {orphan.reason}; delete it")


def _report_check(stale: Sequence[Stale], checked: int, folder: Path) -> None:
    for entry in stale:
        print_result("\n    ".join([f"{entry.file}: {entry.reason}", *entry.diff]))
    reasons = {entry.reason for entry in stale}
    if reasons - {"its recipe is gone"}:
        print_note("To update the files, run the same command without --check.")
    if "its recipe is gone" in reasons:
        print_note("Delete the files whose recipe is gone.")
    if checked and not stale:
        print_note(f"{shown(folder)} is up to date for {counted(checked, 'recipe')}.")
