"""A real wfc 0.1.0 and this one, on one Postgres. `WFC_0_1_0` names the old `wfc` command."""

import json
import os

import psutil
import pytest

from tests.support.recipes import parallel, recipe, step
from tests.support.scratch import need, until


@pytest.mark.sweep
def test_an_old_worker_stops_and_a_new_one_finishes_what_it_left(scratch, postgres):
    old = need(os.environ.get("WFC_0_1_0"), "set WFC_0_1_0 to the command of that release")
    scratch.env["WFC_DB"] = postgres.new_database()
    scratch.write("wfc.toml", '[agents.scripted]\ncommand = "cat"\n[agents.sh]\ncommand = "sh"\n')

    def launch(label, line):
        both = parallel("both", "all", step("left", "left"), step("right", line, "sh"))
        nodes = both, step("last", "{{left.output}}")
        command = [old, "run", scratch.write("r.workflow.json", recipe(*nodes)), "--detach", "--label", label]
        return scratch.collect(scratch.spawn(command)).stdout.strip()

    def old_status(run):
        return json.loads(scratch.collect(scratch.spawn([old, "status", run, "--json"])).stdout)["status"]

    log = scratch.home / "old.log"
    scratch.spawn(["sh", "-c", 'exec "$0" worker --heartbeat-timeout=3 --concurrency=1 2>"$1"', old, log])
    failed = launch("failed", "test -e go")
    asking = launch("asking", """echo '{"severity": "warning", "message": "Go on?"}' >"$WFC_SIGNAL" """)
    until(lambda: (old_status(failed), old_status(asking)) == ("failed", "paused"), 120)
    busy = launch("busy", "test -e go || { echo $$ >pid; sleep 300; }")
    pid = int(until(lambda: (scratch.root / "pid").exists() and (scratch.root / "pid").read_text(), 60))
    queued = launch("queued", "echo once >>queued")

    assert len(scratch.json("list")["runs"]) == 4
    until(lambda: "a newer wfc has upgraded this database" in log.read_text())
    until(lambda: not psutil.pid_exists(pid))
    assert "Traceback" not in log.read_text() and not (scratch.root / "queued").exists()
    assert "newer wfc" in scratch.collect(scratch.spawn([old, "list"])).stderr

    scratch.write("go", "")
    scratch.start("worker", "--heartbeat-timeout=3")
    assert scratch.wfc("retry", failed, "--detach").returncode == 0
    success = """echo '{"severity": "success"}' >"$WFC_SIGNAL" """
    assert scratch.wfc("reply", asking, success, "--detach").returncode == 0
    for run in (failed, asking, busy, queued):
        view = scratch.json("wait", run)
        assert view["status"] == "completed" and "left" in view["nodes"][-1]["output"]
    assert (scratch.root / "queued").read_text() == "once\n"
