import json

import pytest
from typer.testing import CliRunner

from wfc.cli.app import app
from wfc_runtime.testing.scenarios.suite import Suite
from wfc_runtime.workspace.project import Project


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def check(here):
    """Runs one scenario, given as YAML, against a recipe, given as data."""

    def check(recipe, scenario, name="a.workflow.json"):
        (here / name).write_text(json.dumps(recipe))
        (here / "a.scenario.yaml").write_text(f"recipe: {name}\n{scenario}")
        [result] = Suite(Project(here)).run_all(["a.scenario.yaml"])
        return result

    return check


@pytest.fixture
def cli(here):
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)
