"""`wfc compile`."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec import Struct
from msgspec.structs import replace

from wfc.cli.inputs import InputFiles, read_inputs
from wfc.cli.options import AddDirs, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc.cli.validate import Recipes, Strict, fails, gather, show, tally
from wfc.presentation.wording import counted
from wfc_compiler.analysis.files import dialect_of
from wfc_compiler.analysis.inputs import known_inputs
from wfc_compiler.analysis.sessions import count_sessions
from wfc_compiler.diagnostics.report import json_document
from wfc_compiler.emit.kiro import MARK_KEY, dump_for_kiro, for_kiro
from wfc_compiler.emit.module import module_name, render_module
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan
from wfc_compiler.syntax.source import read_source
from wfc_compiler.text import one_line
from wfc_runtime.system.files import read_plain_file
from wfc_runtime.workspace.discovery import Found, select_recipes, shown
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import PLAN_SUFFIX

KIRO_SUFFIX = ".workflow.json"
CHANGES_SHOWN = 4  # Lines removed, and as many added, for each file that is out of date.


class Compiled(Struct, omit_defaults=True, kw_only=True):
    recipe: str
    plan: str | None = None
    module: str | None = None
    workflow: str | None = None  # For Kiro, in place of those two.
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
    target: Annotated[
        Literal["wfc", "kiro"], typer.Option(help="With `kiro`, write STEM.workflow.json for Kiro itself to run.")
    ] = "wfc",
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="With --target kiro, an input to fill in.")
    ] = None,
    input_files: InputFiles = None,
    strict: Strict = False,
    as_json: Json = False,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
) -> None:
    """Check recipes, then write each one's plan and machine module. If any has an error, nothing is written.

    \b
    Example:
      wfc compile .kiro/workflows/release.workflow.yaml -o generated
      wfc compile audit --target kiro --input 'parts=["api", "web"]' -o .kiro/workflows
    """
    project = Project(workspace, add_dirs)
    found, whole_folders = select_recipes(project, recipes or [])
    folder = (output or project.workspace / "generated").absolute()
    _refuse_clashes(found)
    given = read_inputs(inputs or (), input_files or ())
    if target == "kiro":
        found = _translate_for_kiro(found, given, folder)
    elif given:
        raise Refusal("a plan takes its inputs when it is run; --input goes with --target kiro", code="usage")
    diagnostics, notes = gather(project, found)
    failed = fails(diagnostics, strict)
    try:
        valid = [recipe for recipe in found if recipe.analysis.recipe] if check or not failed else []
        compiled, changed = _compile(valid, folder, target)
        stale = [_describe(path, content) for path, content in changed.items()] if check else []
        stale += _orphans(found, folder) if whole_folders and target == "wfc" else []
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


def _translate_for_kiro(found: Sequence[Found], given: dict[str, str], folder: Path) -> list[Found]:
    """The same recipes, each with its translation in place of its IR. An input goes to those that declare it."""
    sources = [recipe for recipe in found if dialect_of(recipe.path.name) == "wfc"]
    if not sources:
        raise Refusal("Kiro runs .workflow files as they are; name a .wfc recipe", code="usage")
    declared = {name for source in sources if source.analysis.recipe for name in source.analysis.recipe.inputs}
    translated = []
    for source in sources:
        analysis = source.analysis
        if analysis.recipe and analysis.outline:
            _refuse_to_overwrite(folder / f"{source.name}{KIRO_SUFFIX}")
            others = declared - analysis.recipe.inputs.keys()
            known = known_inputs(analysis.recipe, {name: given[name] for name in given if name not in others})
            kiro = for_kiro(analysis.outline, known)
            analysis = replace(kiro, diagnostics=analysis.diagnostics + kiro.diagnostics)
        translated.append(replace(source, analysis=analysis))
    return translated


def _refuse_to_overwrite(path: Path) -> None:
    if path.exists() and MARK_KEY not in read_source(path).text:
        raise Refusal(f"{shown(path)} was not written by wfc; move it, or use another folder", code="already_exists")


def _compile(found: Sequence[Found], folder: Path, target: str) -> tuple[list[Compiled], dict[Path, bytes]]:
    """Also returns the outputs that are not already in `folder`."""
    compiled = []
    changed: dict[Path, bytes] = {}
    for recipe in found:
        valid = recipe.analysis.require()
        if target == "kiro":
            outputs = {"workflow": (folder / f"{recipe.name}{KIRO_SUFFIX}", dump_for_kiro(valid))}
        else:
            plan = make_plan(valid)
            outputs = {
                "plan": (folder / f"{recipe.name}{PLAN_SUFFIX}", dump_plan(plan)),
                "module": (folder / module_name(recipe.name), render_module(plan).encode()),
            }
        changed |= {path: content for path, content in outputs.values() if _stored(path) != content}
        paths = {kind: shown(path) for kind, (path, _) in outputs.items()}
        compiled.append(Compiled(recipe=shown(recipe.path), sessions=count_sessions(valid)._asdict(), **paths))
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
        written = ", ".join(filter(None, (entry.plan, entry.module, entry.workflow)))
        print_result(f"{entry.recipe} -> {written} ({sessions})")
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
