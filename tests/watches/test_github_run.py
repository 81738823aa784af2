"""A `github-pr` watch inside real runs."""

import json

from tests.support.github import URL
from tests.support.recipes import recipe, repeat, step
from tests.support.scratch import until


def write_recipe(scratch, responder, url=URL, **fields):
    watch = {"type": "watch", "id": "pr", "handler": "github-pr", "config": {"url": url}} | fields
    loop = repeat("loop", watch, step("respond", "{{pr.output}}"), times=9, stopWhen="pr.terminal")
    scratch.write("wfc.toml", f"[agents.scripted]\ncommand = {json.dumps(responder)}\n")
    return scratch.write("r.workflow.json", recipe(loop))


def payloads(run):
    return [json.loads(node["output"]) for node in run["nodes"] if node["id"] == "pr"]


def test_absent_pull_request_is_refused_before_a_run_exists(scratch, github):
    done = scratch.wfc("run", write_recipe(scratch, "true", url=URL + "0"))
    assert done.returncode == 2 and "acme/shop#420 does not exist" in done.stderr
    assert scratch.json("list")["runs"] == []


def test_backlog_drains_at_once_and_an_idle_timeout_ends_the_loop(scratch, pull):
    for number in range(12):
        pull.comment(str(number))
    run = scratch.json("run", write_recipe(scratch, "true", idleTimeoutSec=0.2))
    *activity, timeout = payloads(run)
    assert (run["status"], run["label"]) == ("completed", "acme/shop#42")
    assert [len(payload["newComments"]) for payload in activity] == [10, 2]
    assert timeout == {"outcome": "idle-timeout", "idleTimeoutSec": 0.2}


def test_a_kill_during_a_poll_loses_nothing(scratch, github, pull):
    pull.comment("first")
    process = scratch.start("run", write_recipe(scratch, "touch began; while [ ! -e go ]; do sleep 0.02; done"))
    until((scratch.root / "began").exists)
    with github.lock:
        pull.comment("second")
        pull.fields["state"] = "MERGED"
        github.requests.clear()
        scratch.write("go", "")
        until(lambda: github.requests)
        process.kill()
        process.communicate()
    run = scratch.json("resume", scratch.json("list")["runs"][0]["id"])
    assert run["status"] == "completed"
    assert [[item["body"] for item in payload["newComments"]] for payload in payloads(run)] == [["first"], ["second"]]
