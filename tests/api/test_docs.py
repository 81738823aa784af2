"""The examples in the pages on testing and on Python, run as they stand."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from tests.support.repositories import Repo
from wfc.cli.app import app
from wfc_runtime.testing.scenarios import scenario_format

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(r'(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```', text)


def run_pytest(*words):
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *words], capture_output=True, text=True)


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Repo(tmp_path, {})
    names = {}
    for _, _, code in blocks("python.md"):
        exec(code, names)
    assert len(names["runs"]) == 3


def test_the_testing_page_and_the_pytest_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _, name, text in blocks("testing.md"):
        if name:
            Path(name).write_text(text, encoding="utf-8")
        for command, shown in re.findall(r"(?m)^\$ wfc (.*)\n((?:(?!\$ ).*\n)*)", text):
            done = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
            assert done.exit_code == 0, done.output
            assert not shown or done.stdout == shown
    scenarios = 4 + len(list(Path("suite").iterdir()))
    assert f"{scenarios + 1} passed" in run_pytest("--snapshot-update").stdout

    recipe = Path("review.workflow.yaml")
    recipe.write_text(recipe.read_text().replace("continue", "abort"))
    Path("typo.scenario.yaml").write_text("recipe: review.workflow.yaml\nexpects: {}")
    report = run_pytest("--continue-on-collection-errors").stdout
    assert "FAILED test_review.py::test_machines" in report
    assert re.search(r"expected: completed\n +actual: +aborted", report)
    assert "typo.scenario.yaml:2:1" in report


def test_the_testing_page_names_every_key():
    page = (DOCS / "testing.md").read_text(encoding="utf-8")
    records = [value for value in vars(scenario_format).values() if isinstance(value, scenario_format.Record)]
    keys = {key for record in (*records, *scenario_format.CONTROL.cases.values()) for key in record.fields}
    assert [key for key in keys if not re.search(f"`{key}[`:]", page)] == []
