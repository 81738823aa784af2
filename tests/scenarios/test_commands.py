import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from tests.support.recipes import recipe, step, watch
from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES, recipes_in

EXAMPLES = Path(__file__).parents[2] / "examples"
CASES = """\
recipe: a.workflow.json
steps: {a: "<b>\\e[2J\\uFFFF"}
cases:
  good: {expect: {status: completed}}
  "bad <&>": {expect: {status: failed}}
"""


@pytest.fixture
def mixed(here):
    (here / "a.workflow.json").write_text(json.dumps(recipe(step("a"))))
    (here / "a.scenario.yaml").write_text(CASES)
    (here / "b.scenario.yml").write_text("recipe: investigat\nexpect: {status: completed}")


@pytest.mark.parametrize("folder", [BUNDLED_RECIPES, EXAMPLES], ids=["bundled", "examples"])
def test_every_recipe_that_we_ship_has_full_coverage(cli, folder):
    report = json.loads(cli("test", str(folder), "--coverage", "--json").stdout)
    assert [each for each in report["scenarios"] if each["status"] != "passed"] == []
    assert {each["recipe"]: each["missed"] for each in report["coverage"]} == {name: [] for name in recipes_in(folder)}


def test_the_schema_accepts_our_scenarios_and_no_unknown_key(cli):
    validator = jsonschema.Draft7Validator(json.loads(cli("test", "--schema").stdout))
    for path in (*BUNDLED_RECIPES.glob("*.scenario.yaml"), *EXAMPLES.glob("*.scenario.yaml")):
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"recipe": "x", "steps": {"a": {"ouput": "x"}}})


def test_text(cli, mixed):
    done = cli("test")
    assert done.exit_code == 1
    assert "✓ a.scenario.yaml::good\n✗ a.scenario.yaml::bad <&>\n    status\n      expected: failed\n" in done.stdout
    assert "b.scenario.yml:1:9" in done.stdout
    assert "did you mean `investigate`?" in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stderr.endswith("1 passed, 1 failed, 1 invalid.\n")


def test_junit(cli, mixed):
    [suite] = ElementTree.fromstring(cli("test", "--format", "junit", "--fail-under", "100").stdout)
    assert suite.attrib == {"name": "wfc", "tests": "4", "failures": "2", "errors": "1"}
    assert "<b>" in suite.find("testcase[@name='bad <&>']/failure").text


def test_the_threshold_counts_only_passing_scenarios(cli, mixed):
    assert cli("test", "a.scenario.yaml::good", "--fail-under", "50").exit_code == 0
    assert cli("test", "a.scenario.yaml::good", "--fail-under", "51").exit_code == 1
    assert "0 of 2 outcomes" in cli("test", "a.scenario.yaml::bad <&>", "--coverage").stdout


def test_installed_packages_are_not_searched(cli, here):
    for folder in ("env/lib", "node_modules/x", ".cache"):
        (here / folder).mkdir(parents=True)
        (here / folder / "a.scenario.yaml").write_text(CASES)
    (here / "env/pyvenv.cfg").touch()
    with pytest.raises(Refusal, match="there is no "):
        cli("test")


@pytest.mark.parametrize(("target", "said"), [("nothing", "no file or folder"), ("a.scenario.yaml::god", "`good`")])
def test_a_bad_call_is_refused(cli, mixed, target, said):
    with pytest.raises(Refusal, match=said):
        cli("test", target)


def test_a_dry_run_is_stored_needs_no_trust_and_takes_flags_first(cli, here):
    (here / "a.workflow.json").write_text(json.dumps(recipe(step("a", "{{task}}"), step("b"), inputs={"task": "text"})))
    (here / "s.yaml").write_text(
        "inputs: {task: one}\nsteps: {a: {duration: 600, writes: {x: y}}, b: {signal: need_input}}"
    )
    done = cli("run", "a.workflow.json", "--scenario", "s.yaml", "--task", "two", "--json")
    run = json.loads(done.stdout)
    assert (done.exit_code, run["summary"]["seconds"]) == (3, pytest.approx(600))
    assert json.loads(cli("status", run["id"], "--json").stdout) == run
    assert "two" in cli("logs", run["id"], "a").stdout
    assert not (here / "x").exists()
    with pytest.raises(Refusal, match="dry run"):
        cli("reply", run["id"], "go on")


def test_a_dry_run_that_would_poll_for_ever_is_left_paused(cli, here):
    (here / "a.workflow.json").write_text(json.dumps(recipe(watch("w"))))
    (here / "s.yaml").write_text("watches: {w: idle}")
    done = cli("run", "a.workflow.json", "--scenario", "s.yaml")
    assert done.exit_code == 3
    assert "idle for ever" in done.stderr


def test_testing_and_exploring_load_no_database_library():
    code = "import sys, wfc.cli.test, wfc.cli.explore; print({'sqlalchemy', 'sqlite3'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
