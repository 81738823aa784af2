"""`wfc run --scenario`."""

import time
from pathlib import Path
from typing import NoReturn

import typer

from wfc.cli import report
from wfc.cli.output import print_note
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.text import one_line
from wfc_runtime.service.launch import Options, Target
from wfc_runtime.service.runs import Runs
from wfc_runtime.testing.scenarios.expectations import mismatches
from wfc_runtime.testing.scenarios.play import play
from wfc_runtime.testing.scenarios.scenario_file import ScenarioFile
from wfc_runtime.testing.scenarios.suite import locate, require_case
from wfc_runtime.workspace.project import Project


def dry_run(
    target: Target, project: Project, options: Options, scenario_path: Path, *, db: str | None, as_json: bool
) -> NoReturn:
    """Play a scenario into the database, and exit as the run ended, whatever the scenario expects."""
    path, case = locate(project, str(scenario_path))
    scenarios = ScenarioFile.read(path).scenarios(target.plan.recipe, dry_run=True)
    require_case(path, case, list(scenarios))
    if not case and (case := next(iter(scenarios))):
        print_note(f"Playing the first case, {quote(case)}; FILE::CASE names another.")
    scenario = scenarios[case]
    with Runs(db) as runs:
        limits = project.config.limits
        played = play(target.plan, scenario, options=options, limits=limits, store=runs.store, start=time.time())
        view = report.print_run(runs, played.view.id, as_json)
    if played.view.status == "running" and not played.problems:
        print_note("note: a watch would have stayed idle for ever, so the run was interrupted")
    for mismatch in mismatches(scenario.expect, played):
        print_note(f"note: {mismatch.what}: expected {mismatch.expected}; actual: {one_line(mismatch.actual)}")
    raise typer.Exit(report.EXIT_CODES[view.status])
