"""What a person is shown of a request, and what their answer covers."""

import json

import pytest

from tests.support.fake_backend import ask
from tests.support.recipes import recipe, step

pytestmark = pytest.mark.slow

SERVER = {"tracker": {"command": "true"}}


def shell(line):
    return ask(line, kind="execute", rawInput={"command": line})


def close(ticket):
    return ask(f"close {ticket}", title="@tracker/close", rawInput={"ticket": ticket})


def edit(text):
    return ask(text, kind="edit", content=[{"type": "diff", "path": "wfc.toml", "oldText": "old\n", "newText": text}])


def verdicts(fake):
    names = {"1": "yes", "2": "no", None: "stopped"}
    return [names[each["outcome"].get("optionId")] for each in fake.heard() if each and "outcome" in each]


@pytest.fixture
def launch(fake, steps, scratch):
    """Starts a run of two steps, with no sandbox to make asking needless."""

    def launch(*turns, flags=()):
        fake.configure("mine", "[sandbox]\nenabled = false\n")
        steps.define(tools="*", mcpServers=SERVER)
        fake.script(*([*turn, ("say", "Done.")] for turn in turns))
        scratch.write("a.workflow.json", recipe(step("a", "First.", "worker"), step("b", "Second.", "worker")))
        return scratch.json("run", "a.workflow.json", *flags)

    return launch


def test_a_yes_covers_the_arguments_and_the_edit_that_were_shown(fake, steps):
    steps.define(tools="*", mcpServers=SERVER)
    steps.context.answers = [True, False, True, False]
    fake.script([close(1), close(1), close(2), edit("new\n"), edit("new\n"), edit("new"), ("say", "Done.")])
    steps.turn("Go.")

    assert verdicts(fake) == ["yes", "yes", "no", "yes", "yes", "no"]
    first, second, third, _ = steps.context.requests
    assert [json.loads(each.arguments) for each in (first, second)] == [{"ticket": 1}, {"ticket": 2}]
    assert third.diff.splitlines()[-2:] == ["-old", "+new"]


def test_a_call_whose_arguments_cannot_be_seen_is_asked_about_each_time(fake, steps):
    steps.define(tools="*", mcpServers=SERVER)
    steps.context.answers = [True, False]
    fake.script([ask("1", title="@tracker/close"), ask("2", title="@tracker/close"), ("say", "Done.")])
    steps.turn("Go.")

    assert verdicts(fake) == ["yes", "no"]


def test_long_arguments_are_cut_and_still_told_apart(fake, steps):
    steps.define(tools="*", mcpServers=SERVER)
    steps.context.answers = [True, False]
    calls = [ask(end, title="@tracker/close", rawInput={"note": "x" * 60_000 + end}) for end in "ab"]
    fake.script([*calls, ("say", "Done.")])
    steps.turn("Go.")

    assert verdicts(fake) == ["yes", "no"]
    assert all(len(request.arguments) < 51_000 for request in steps.context.requests)


def test_once_covers_one_call_even_across_a_restart(launch, fake, scratch):
    run = launch([close(1)], [close(1), shell("make")], [close(1)])
    assert json.loads(run["pauses"][0]["access"]["arguments"]) == {"ticket": 1}
    shown = scratch.wfc("status", run["id"]).stdout
    assert '"ticket": 1' in shown and "`allow` covers calls with these same arguments, in this step" in shown

    assert scratch.json("allow", run["id"], "--once")["pauses"][0]["access"]["subject"] == "make"
    assert scratch.json("deny", run["id"])["pauses"][0]["access"]["subject"] == "tracker/close"
    assert verdicts(fake) == ["stopped", "yes", "stopped", "stopped"]
    assert "allowed mcp:tracker/close: this one call" in scratch.wfc("logs", run["id"]).stdout


def test_a_prefix_covers_like_commands_for_the_rest_of_the_run(launch, fake, scratch):
    line = "npm test 2>&1 | tail -20"
    run = launch([shell(line)], [shell(line)], [shell("npm test -- unit | tail -30"), shell("npm publish")])
    assert run["pauses"][0]["access"]["prefixes"] == ["npm test *", "tail *"]
    assert f"wfc allow {run['id']} --node a --prefix" in run["pauses"][0]["commands"]

    (pause,) = scratch.json("allow", run["id"], "--prefix", "--save")["pauses"]

    assert (pause["node"], pause["access"]["subject"]) == ("b", "npm publish")
    assert verdicts(fake) == ["stopped", "yes", "yes", "stopped"]
    assert 'match = ["npm test *", "tail *"]' in (scratch.home / ".config/wfc/wfc.toml").read_text()


def test_a_prefix_is_refused_where_none_was_offered(launch, scratch):
    run = launch([shell("bash -c 'make'")])
    refused = scratch.wfc("allow", run["id"], "--prefix")

    assert refused.returncode == 2 and "no prefix" in refused.stderr


def test_on_ask_deny_refuses_and_goes_on_with_a_caveat(launch, fake, scratch):
    run = launch([shell("make deploy"), shell("make deploy"), shell("pwd")], [], flags=["--on-ask", "deny"])

    assert run["summary"]["outcome"] == "completed with caveats"
    assert verdicts(fake) == ["no", "no", "yes"]
    (caveat,) = run["summary"]["caveats"]
    assert "shell:make deploy" in caveat and "2 times" in caveat
    assert "nobody can be asked" in scratch.wfc("logs", run["id"]).stdout
