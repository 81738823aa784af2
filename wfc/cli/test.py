"""`wfc test`."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal
from xml.etree import ElementTree

import msgspec
import typer

from wfc.cli.options import Database, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc.presentation.wording import counted
from wfc_compiler.diagnostics.report import json_document
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.testing.explore.coverage import Coverage, coverage_of
from wfc_runtime.testing.scenarios.scenario_format import json_schema
from wfc_runtime.testing.scenarios.suite import Result, Suite
from wfc_runtime.workspace.project import Project


def test(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(metavar="SCENARIO", help="Files, folders or FILE::CASE. Default: all in the workspace."),
    ] = None,
    coverage: Annotated[bool, typer.Option("--coverage", help="List the outcomes that no scenario reached.")] = False,
    fail_under: Annotated[
        float | None, typer.Option(min=0, max=100, metavar="PERCENT", help="Fail if a recipe's coverage is lower.")
    ] = None,
    format: Annotated[Literal["text", "json", "junit"], typer.Option(help="How to write the results.")] = "text",
    as_json: Json = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of scenarios, and run none.")] = False,
    record: Annotated[
        str | None, typer.Option(metavar="RUN", help="Print a scenario that replays this run and expects its path.")
    ] = None,
    workspace: Workspace = Path(),
    db: Database = None,
) -> None:
    """Run scenarios against recipes, with no agent, in a scratch folder and on a virtual clock.

    Exits 0 if all pass, and 1 if one fails or is not valid, or if coverage is too low.

    \b
    Example:
      wfc test .kiro/workflows --fail-under 100
    """
    if schema:
        return print_json(json_schema())
    format = "json" if as_json else format
    if record is not None:
        if scenarios:
            raise Refusal("--record prints a new scenario, and runs none; send it to a file with `>`", code="usage")
        from wfc.cli.record import print_recording  # Only this needs the database's libraries.

        return print_recording(record, db, Project(workspace), as_json=format == "json")
    began, suite, results = time.perf_counter(), Suite(Project(workspace)), []
    for result in suite.run_all(scenarios or []):
        results.append(result)
        if format == "text":
            _print_result(result)
    tested = suite.reached.items() if coverage or fail_under is not None else ()
    covered = [coverage_of(plan, reached) for plan, reached in tested]
    short = [each for each in covered if each.percent < (fail_under or 0)]
    counts = Counter(result.status for result in results)
    if format == "json":
        print_json(_document(results, covered))
    elif format == "junit":
        print_result(_junit(results, short))
    else:
        for each in covered:
            print_result(f"\n{_coverage_text(each)}")
    for each in short:
        print_note(f"The coverage of {one_line(each.recipe)} is under {fail_under:g}%.")
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    print_note(f"{counted(len(results), 'scenario')} in {time.perf_counter() - began:.2f}s: {tally}.")
    raise typer.Exit(int(bool(short) or counts["passed"] < len(results)))


def _print_result(result: Result) -> None:
    print_result(f"{'✓' if result.status == 'passed' else '✗'} {one_line(result.title, 500)}")
    if result.status != "passed":
        print_result(re.sub(r"(?m)^(?=.)", "    ", result.explanation()) + "\n")


def _coverage_text(coverage: Coverage) -> str:
    head = f"{one_line(coverage.recipe)}: {coverage.reached} of {counted(coverage.total, 'outcome')}"
    return "\n".join([f"{head} ({coverage.percent:g}%)", *(f"  not reached: {words}" for words in coverage.missed)])


def _document(results: Sequence[Result], covered: Sequence[Coverage]) -> dict[str, object]:
    scenarios = [msgspec.structs.asdict(result) | json_document(result.diagnostics) for result in results]
    counts = {status: sum(result.status == status for result in results) for status in ("passed", "failed", "invalid")}
    return {"scenarios": scenarios, **counts, "coverage": covered}


def _junit(results: Sequence[Result], short: Sequence[Coverage]) -> str:
    def text(value: str) -> str:
        return re.sub("[\ufffe\uffff]", "\ufffd", inert(value))  # XML has no way to spell these two.

    def add(group: str, name: str, seconds: float, tag: str | None, body: str) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=text(group), name=text(name), time=f"{seconds:.3f}")
        if tag:
            ElementTree.SubElement(case, tag, message=text(" ".join(body.split("\n")[:3]))).text = text(body)

    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="wfc")
    for result in results:
        tag = {"failed": "failure", "invalid": "error"}.get(result.status)
        add(result.file, result.case or Path(result.file).name, result.seconds, tag, result.explanation())
    for coverage in short:
        add("coverage", coverage.recipe, 0, "failure", _coverage_text(coverage))
    for name, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(name, str(len(suite.findall(path))))
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, "us-ascii", xml_declaration=True), "ascii")
