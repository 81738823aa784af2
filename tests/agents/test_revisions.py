"""What a model may do to the run that it is part of."""

import json

import pytest

from tests.support.fake_backend import ask
from tests.support.recipes import recipe, sequence, step
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_runtime.service.revision_changes import weakened_gates

pytestmark = pytest.mark.slow

CODE, PUSH = step("code", "Code.", "wf-planner"), step("push", "Push.", "wf-planner")
TESTS = {"type": "run", "id": "tests", "command": "./check"}
OK = {"type": "approval", "id": "ok", "message": "Push?"}
LINT = step("lint", "Go.", "linter")
TALK = step("talk", "Talk.", "wf-planner") | {"completion": {"containsText": "AGREED"}}
WATCH = {"type": "watch", "id": "ci", "handler": "command", "config": {"command": "./poll"}}


def nodes(*steps):
    return ir.children_of(analyse_data(recipe(*steps), dialect="wfc").require())


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ([CODE, TESTS, OK, PUSH], [step("more", "More."), CODE | {"prompt": "Other."}, TESTS, OK], []),
        ([sequence("s", CODE, OK)], [sequence("s", step("more", "More."), OK)], []),
        ([TESTS, OK, PUSH], [PUSH], ["drops the program 'tests'", "drops the approval 'ok'"]),
        ([LINT, WATCH], [], ["drops the program 'lint'", "drops the watch 'ci'"]),
        ([TALK], [step("talk", "Talk.", "wf-planner")], ["changes the step with a completion 'talk'"]),
        ([TESTS], [TESTS | {"onFailure": "continue"}], ["changes the program 'tests'"]),
        ([OK], [OK | {"when": "false"}], ["changes the approval 'ok'"]),
        ([OK, PUSH], [PUSH, OK], ["moves the approval 'ok'"]),
        ([OK, PUSH], [PUSH | {"id": "renamed"}, OK], ["moves the approval 'ok'"]),
        ([CODE, TESTS], [TESTS, CODE], ["moves the program 'tests'"]),
        ([sequence("s", OK)], [sequence("s", OK) | {"when": "false"}], ["moves the approval 'ok'"]),
        ([TESTS], [{"type": "try", "id": "t", "steps": [TESTS], "onFailure": [CODE]}], ["moves the program 'tests'"]),
    ],
)
def test_which_revisions_weaken_a_gate(old, new, changes):
    assert list(weakened_gates(nodes(*old), nodes(*new), ["linter"])) == changes


def revise(*steps):
    return "tool", ["update_workflow", {"action": "replace_remaining", "steps": steps}]


@pytest.fixture
def launch(fake, scratch):
    def launch(later, *turns, rules=""):
        fake.configure("mine", f'asks_before = ["fs_read", "fs_write"]\n[permissions]\n{rules}')
        fake.script(*([*turn, ("say", "Done.")] for turn in turns))
        scratch.write("check", "#!/bin/sh\ntouch checked\n")
        (scratch.root / "check").chmod(0o755)
        scratch.write("a.wfc.json", recipe(step("plan", "Plan.", "wf-planner"), *later))
        return scratch.json("run", "a.wfc.json")

    return launch


def test_dropping_an_approval_waits_for_a_person_and_is_shown_in_the_summary(launch, fake, scratch):
    run = launch([TESTS, OK, PUSH], [revise(TESTS, PUSH)], [revise(TESTS, PUSH)], [])
    (pause,) = run["pauses"]
    assert json.loads(pause["access"]["arguments"])["effect"] == ["drops the approval 'ok'"]
    assert len(fake.prompts()) == 1

    run = scratch.json("allow", run["id"])

    assert run["status"] == "completed" and (scratch.root / "checked").exists()  # The person's program needs no yes.
    assert run["summary"]["revisions"] == ["the step 'plan' dropped 'ok', which drops the approval 'ok'"]


def test_a_deny_rule_stops_every_update(launch, scratch):
    override = "tool", ["update_workflow", {"action": "update_status", "status": "failed"}]
    run = launch([CODE], [revise(PUSH), override], [], rules='deny = ["mcp:wfc/update_workflow"]')

    assert (run["status"], [node["id"] for node in run["nodes"]]) == ("completed", ["plan", "code"])
    assert scratch.wfc("logs", run["id"]).stdout.count("falls under the rule") == 2


@pytest.mark.parametrize("more", [{"sandbox": True}, {"env": {"BASH_ENV": "planted"}}])
def test_a_program_that_a_model_adds_needs_permission(launch, more):
    rules = "" if "sandbox" in more else 'allow = ["shell:./check"]'
    (pause,) = launch([], [revise(TESTS | more)], rules=rules)["pauses"]

    assert (pause["node"], pause["reason"]) == ("tests", "permission")
    assert ("BASH_ENV=planted" in pause["message"]) == ("env" in more)


def test_a_file_that_a_model_brings_in_is_judged_as_its_read(launch, fake, scratch):
    scratch.write(".env", "THE-SECRET")
    scratch.write("next.md", "FROM-THE-FILE")
    scratch.write(scratch.home / "mine.wfc.json", recipe(step("s", "PRIVATE-RECIPE", "wf-planner")))
    attempts = [{"type": "step", "id": "b", "agent": "wf-planner", "promptFile": name} for name in (".env", "next.md")]
    include = {"type": "include", "id": "b", "path": str(scratch.home / "mine.wfc.json")}
    run = launch([], [revise(attempts[0]), revise(include), revise(attempts[1])], [], rules='deny = ["fs_read:.env"]')
    log = scratch.wfc("logs", run["id"]).stdout

    assert run["status"] == "completed" and fake.prompts()[1].endswith("FROM-THE-FILE")
    assert log.count("may not be read") == 2 and "THE-SECRET" not in log and "PRIVATE-RECIPE" not in log


def test_a_step_cannot_edit_what_its_run_is_made_of(fake, scratch):
    own = ["a.wfc.json", "part.wfc.json", "prompt.md", "check", "tools/report.py"]
    others = ["tests/test_a.py", "made-later.sh"]
    for name in [*own, others[0]]:
        scratch.write(name, "Work.")
    command = "./check; cd tools && python3 -u report.py ../tests/test_a.py; sh ../made-later.sh"
    scratch.write("part.wfc.json", recipe(TESTS | {"command": command, "when": "false"}))
    coder = {"type": "step", "id": "a", "agent": "wf-coder", "promptFile": "prompt.md"}
    scratch.write("a.wfc.json", recipe(coder, {"type": "include", "id": "part", "path": "part.wfc.json"}))
    fake.script([*(ask(name, kind="edit", rawInput={"path": name}) for name in own + others), ("say", "Done.")])

    caveats = scratch.json("run", "a.wfc.json", "--on-ask", "deny")["summary"]["caveats"]

    assert [name for name in own + others if f"/{name} is protected" in "".join(caveats)] == own
