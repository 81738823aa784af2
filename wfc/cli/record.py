"""`wfc test --record`."""

from pathlib import Path

from wfc.cli.output import print_json, print_note, print_result
from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_runtime.core.run import Run
from wfc_runtime.service.launch import find_target
from wfc_runtime.service.reader import RunReader
from wfc_runtime.testing.scenarios.recording import LINE_KINDS, record_run
from wfc_runtime.testing.scenarios.writing import dump_scenario, path_from, scenario_data
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import is_recipe, own_files


def print_recording(run_id: str, db: str | None, project: Project, *, as_json: bool) -> None:
    with RunReader(db) as runs:
        record, executions = runs.store.load(runs.store.find(run_id), history=True)
        lines = runs.store.recorded_lines(record, LINE_KINDS)
    scenario = record_run(record.run, executions, lines)
    data = scenario_data(_recipe_of(record.run, project), scenario)
    return print_json(data) if as_json else print_result(dump_scenario(data).rstrip("\n"))


def _recipe_of(run: Run, project: Project) -> str:
    """How a scenario in the current folder names it."""
    recipe, launch = run.plan.recipe, run.settings.launch
    name = launch and launch.recipe
    if not name:  # Dry runs and those of 0.1.0 do not say where it came from.
        files = map(str, sorted(own_files(project.workspace, is_recipe)))
        name = next((file for file in files if _recipe_called(project, file) == recipe), recipe.name)
    if _recipe_called(project, name) != recipe:
        print_note(f"note: {quote(name)} is no longer as the run had it, so the scenario may fail against it")
    return path_from(Path(), Path(name)) if Path(name).is_absolute() else name


def _recipe_called(project: Project, name: str) -> ir.Recipe | None:
    try:
        return find_target(project, name).plan.recipe
    except Refusal:
        return None
