"""The constructs of `.wfc` recipes, on Postgres and from one worker to the next."""

import pytest

from tests.support.recipes import approval, command, for_each, recipe, step, switch, try_
from tests.support.repositories import Repo
from tests.support.scratch import until
from wfc_runtime.core.events import Approve, Cancel

NAMES = {"names": {"type": "array", "items": "string"}}


def launch(team, *nodes):
    return team.box.wfc("run", team.box.write("r.wfc.json", recipe(*nodes)), "--detach").stdout.strip()


@pytest.mark.slow
def test_each_construct_runs_and_survives_a_change_of_worker(team, scratch):
    repo = Repo(scratch.root, {".gitignore": "turns\n"})
    item = command("write", 'test "$N" != bad && echo "$N" >>"$N.txt"', env={"N": "{{item}}"})
    first = team.hire()
    run = launch(
        team,
        command("list", """echo '{"names": ["a", "bad", "c"]}'""", result=NAMES),
        for_each("each", "list.result.names", item, isolate=True, concurrency=2, onItemFailure="continue"),
        approval("ok", "{{each.failed}} failed", choices=["ship", "drop"]),
        switch("pick", "ok.choice", {"ship": [command("ship", "touch shipped")], "drop": [command("drop", "false")]}),
        try_("guard", command("boom", "false"), handler=[step("mend")], cleanup=[command("tidy", "touch tidied")]),
    )
    assert "1 failed" in team.settled(run).pauses[0].message
    first.terminate()
    team.hire()
    team.send(run, Approve(True, choice="ship"))

    assert team.settled(run).status == "completed"
    assert [repo.read(name) for name in ("a.txt", "bad.txt", "c.txt")] == ["a\n", None, "c\n"]
    assert repo.read("shipped") == repo.read("tidied") == ""


@pytest.mark.slow
def test_a_worker_runs_the_finally_of_a_cancelled_run_and_times_out_an_approval(team):
    team.hire()
    cancelled = launch(team, try_("guard", approval("ok"), cleanup=[step("tidy")]))
    timed = launch(team, approval("ok", timeout=2))
    team.settled(cancelled)
    team.send(cancelled, Cancel())

    assert team.turn_at("tidy")[1] is team.workers[0] and team.settled(cancelled).status == "aborted"
    until(lambda: team.runs.headline(timed).status == "failed")
