"""The examples in the pages on testing and on CI, run as they stand."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_docs import ROOT, blocks
from wfc_runtime.testing.scenarios import scenario_format
from wfc_runtime.testing.scenarios.outcomes import WORDS

TESTING, CI = ROOT / "docs/testing.md", ROOT / "docs/ci.md"


def follow(page, cli):
    for _, name, text in blocks(page):
        if name:
            Path(name).write_text(text, encoding="utf-8")
        for command, shown in re.findall(r"(?m)^\$ wfc (.*)\n((?:(?!\$ ).*\n)*)", text):
            done = cli(*shlex.split(command))
            assert done.exit_code == 0, done.output
            assert not shown or done.stdout == shown


def run_pytest(*words):
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *words], capture_output=True, text=True)


@pytest.mark.slow
def test_the_testing_page_and_the_pytest_plugin(cli):
    follow(TESTING, cli)
    scenarios = 4 + len(list(Path("suite").iterdir()))
    assert f"{scenarios + 1} passed" in run_pytest("--snapshot-update").stdout

    recipe = Path("ship.wfc.yaml")
    recipe.write_text(recipe.read_text().replace("onItemFailure: continue", "onItemFailure: fail"))
    Path("typo.scenario.yaml").write_text("recipe: ship.wfc.yaml\nexpects: {}")
    report = run_pytest("--continue-on-collection-errors").stdout
    assert "FAILED test_ship.py::test_machines" in report
    assert re.search(r"expected: completed\n +actual: +failed", report)
    assert "typo.scenario.yaml:2:1" in report


def test_the_comparison_on_the_ci_page(cli):
    [ship] = [text for _, name, text in blocks(TESTING) if name == "ship.wfc.yaml"]
    Path("old.wfc.yaml").write_text(ship.replace(' when: review.result.risk == "high",', ""))
    Path("ship.wfc.yaml").write_text(ship.replace('{{ticket}}."}', '{{ticket}}.", retries: 1}'))
    follow(CI, cli)


def test_the_testing_page_names_every_key_and_outcome():
    page = TESTING.read_text(encoding="utf-8")
    records = [value for value in vars(scenario_format).values() if isinstance(value, scenario_format.Record)]
    keys = {key for record in (*records, *scenario_format.CONTROL.cases.values()) for key in record.fields}
    assert [key for key in (*keys, *WORDS) if not re.search(f"`{key}[`:]", page)] == []
