"""A `github-pr` watch inside real runs."""

import json

from tests.support.github import URL
from tests.support.recipes import recipe, repeat, step
from tests.support.sandbox import until


def write_recipe(sandbox, responder, url=URL, **fields):
    watch = {"type": "watch", "id": "pr", "handler": "github-pr", "config": {"url": url}} | fields
    loop = repeat("loop", watch, step("respond", "{{pr.output}}"), times=9, stopWhen="pr.terminal")
    sandbox.write("wfc.toml", f"[agents.scripted]\ncommand = {json.dumps(responder)}\n")
    return sandbox.write("r.workflow.json", recipe(loop))


def payloads(run):
    return [json.loads(node["output"]) for node in run["nodes"] if node["id"] == "pr"]


def test_absent_pull_request_is_refused_before_a_run_exists(sandbox, github):
    done = sandbox.wfc("run", write_recipe(sandbox, "true", url=URL + "0"))
    assert done.returncode == 2 and "acme/shop#420 does not exist" in done.stderr
    assert sandbox.json("list")["runs"] == []


def test_backlog_drains_at_once_and_an_idle_timeout_ends_the_loop(sandbox, pull):
    for number in range(12):
        pull.comment(str(number))
    run = sandbox.json("run", write_recipe(sandbox, "true", idleTimeoutSec=0.2))
    *activity, timeout = payloads(run)
    assert (run["status"], run["label"]) == ("completed", "acme/shop#42")
    assert [len(payload["newComments"]) for payload in activity] == [10, 2]
    assert timeout == {"outcome": "idle-timeout", "idleTimeoutSec": 0.2}


def test_a_kill_during_a_poll_loses_nothing(sandbox, github, pull):
    pull.comment("first")
    process = sandbox.start("run", write_recipe(sandbox, "touch began; while [ ! -e go ]; do sleep 0.02; done"))
    until((sandbox.root / "began").exists)
    with github.lock:
        pull.comment("second")
        pull.fields["state"] = "MERGED"
        github.requests.clear()
        sandbox.write("go", "")
        until(lambda: github.requests)
        process.kill()
        process.communicate()
    run = sandbox.json("resume", sandbox.json("list")["runs"][0]["id"])
    assert run["status"] == "completed"
    assert [[item["body"] for item in payload["newComments"]] for payload in payloads(run)] == [["first"], ["second"]]
