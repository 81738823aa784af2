"""`wfc new`."""

import itertools
import json
import os
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli import options as common
from wfc.cli.app import require_posix
from wfc.cli.output import print_json, print_note, print_result
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse
from wfc_compiler.diagnostics.report import json_document, render_text
from wfc_compiler.diagnostics.rule import did_you_mean, quote
from wfc_compiler.errors import Refusal
from wfc_compiler.schema.shapes import Dialect
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.syntax.source import Source
from wfc_compiler.text import one_line
from wfc_compiler.values.spelling import spell
from wfc_runtime.workspace.discovery import list_recipes, shown
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES, RECIPES_FOLDER, SUFFIXES, recipes_in

MAX_NAME = 50
SUFFIX = {"wfc": ".wfc.yaml", "kiro": ".workflow.yaml"}


def new(
    description: Annotated[
        str | None, typer.Argument(metavar="DESCRIPTION", help="The job, in your own words.", show_default=False)
    ] = None,
    bundled: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="Copy this bundled recipe; needs no agent.")
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What to call the new recipe.")] = None,
    dialect: Annotated[Dialect, typer.Option(help="`kiro` drafts a .workflow file, which Kiro can run too.")] = "wfc",
    backend: Annotated[str | None, typer.Option(metavar="NAME", help="The coding agent that drafts it.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="The model that drafts it.")] = None,
    workspace: common.Workspace = Path(),
    trust: common.Trust = False,
    as_json: common.Json = False,
) -> None:
    """Have a coding agent draft a recipe, or copy a bundled one, into .kiro/workflows/. Nothing is overwritten.

    \b
    Example:
      wfc new "Upgrade one dependency at a time, until the tests pass on the latest of each"
      wfc new --from feature-pipeline --name our-pipeline
    """
    project = Project(workspace)
    folder = project.workspace / RECIPES_FOLDER
    if bundled is not None and description is None:
        if dialect == "kiro":
            raise Refusal("the bundled recipes are .wfc files; for Kiro, describe the job instead", code="usage")
        text, name = _bundled_text(bundled), bundled if name is None else name
        _check_free(folder, name)
    elif bundled is None and description and description.strip():
        if name is not None:
            _check_free(folder, name)
        text, drafted_name = _draft(description, dialect, project, backend, model, trust)
        # A name that the model chose must not hide a recipe of the user's, or a bundled one.
        taken = {found.name for found in list_recipes(project)} if name is None else set()
        stem = name or "-".join(re.findall(r"\w+", drafted_name.lower()))[:MAX_NAME] or "recipe"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(each for each in names if each not in taken and not _namesakes(folder, each))
    else:
        raise Refusal(
            'give either a description, as in `wfc new "Fix lint until clean"`, or `--from NAME`', code="usage"
        )
    path, text = folder / f"{name}{SUFFIX[dialect]}", _renamed(text, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        kept = "" if bundled else f". The draft was:\n\n{text}"
        raise Refusal(f"cannot write {shown(path)}: {error.strerror}{kept}", code="file_error") from None
    _report(project, path, text, is_drafted=bundled is None, as_json=as_json)


def _bundled_text(name: str) -> str:
    recipes = recipes_in(BUNDLED_RECIPES)
    if name not in recipes:
        help = did_you_mean(name, recipes, f"they are: {', '.join(recipes)}")
        raise Refusal(f"there is no bundled recipe called {quote(name)}; {help}", code="not_found")
    return recipes[name][0].read_text(encoding="utf-8")


def _draft(
    description: str, dialect: Dialect, project: Project, backend: str | None, model: str | None, trust: bool
) -> tuple[str, str]:
    """The draft's text and name."""
    require_posix("drafting, unlike `wfc new --from NAME`,")
    # Copying a recipe should not wait for the engine to load.
    import asyncio

    from wfc.cli.drafting import draft_recipe, drafting_target
    from wfc.cli.launch_form import prepare_with_questions
    from wfc_runtime.agents.agent_set import Choices
    from wfc_runtime.service.launch import Options

    options = Options({"description": description}, Choices(backend, model), trust=trust)
    record = prepare_with_questions(drafting_target(project, dialect), project, options)
    draft = asyncio.run(draft_recipe(record, project, f"draft{SUFFIX[dialect]}", print_note))
    return draft.text, draft.recipe.name


def _check_free(folder: Path, name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name) or len(name) > MAX_NAME:
        raise Refusal(
            f"{quote(name)} cannot name a recipe's file; use up to {MAX_NAME} letters, digits and hyphens", code="usage"
        )
    if existing := _namesakes(folder, name):
        raise Refusal(f"{shown(existing[0])} already exists; choose another name with --name", code="already_exists")


def _namesakes(folder: Path, name: str) -> list[Path]:
    """With any suffix, since one of them would hide the other."""
    return [path for suffix in SUFFIXES if os.path.lexists(path := folder / f"{name}{suffix}")]


def _renamed(text: str, name: str) -> str:
    """Only the root's `name` changes, so comments and layout survive."""
    source = Source.of("recipe.yaml", text)
    document = read_document(source, [])
    assert document
    old = document.data["name"]
    if old.data == name:
        return source.text
    end = old.start + len(source.text[old.start : old.end].rstrip())
    return source.text[: old.start] + json.dumps(name, ensure_ascii=False) + source.text[end:]


def _report(project: Project, path: Path, text: str, *, is_drafted: bool, as_json: bool) -> None:
    analysis = analyse(Source.of(shown(path), text), project.context)
    recipe = analysis.require()
    if as_json:
        print_json({"name": recipe.name, "path": str(path)} | json_document(analysis.diagnostics))
        return
    print_result(shown(path))
    if analysis.diagnostics:
        print_note(render_text(analysis.diagnostics))
    for node in ir.descendants(recipe):
        if isinstance(node, ir.Watch) and node.handler == "command":
            print_note(f"Its watch {quote(node.id)} runs, without asking: {one_line(spell(node.templates['command']))}")
        elif isinstance(node, ir.RunNode) and is_drafted and not node.sandbox:
            print_note(f"Its node {quote(node.id)} runs outside the sandbox, without asking: {one_line(node.command)}")
    elsewhere = [] if project.workspace == Path.cwd() else ["--workspace", str(project.workspace)]
    required = [key for key, wanted in recipe.input_types.items() if wanted.default is None]
    inputs = [word for key in required for word in ("--input", f"{key}=VALUE")]
    print_note(f"Read it, then run it with: {shlex.join(['wfc', 'run', recipe.name, *elsewhere, *inputs])}")
