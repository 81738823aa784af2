"""What a worker takes, what it lets a run do, and how controls reach runs through the queue."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.postgres import PASSWORD, query
from tests.support.recipes import parallel, recipe, step, watch
from tests.support.scratch import until
from tests.support.stage import is_alive
from tests.worker.team import AGENTS, IDLE
from wfc_runtime.agents.agent_set import Choices
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume
from wfc_runtime.engine.requests import Revise

HOURLY = {"pollIntervalSec": 3600}


def test_a_detached_run_waits_for_a_worker_and_says_so(team, scratch):
    started = scratch.wfc("run", scratch.write("a.workflow.json", recipe(step("a", "hello"))), "--detach")
    run = started.stdout.strip()
    assert "No worker serves" in started.stderr
    assert "No worker serves" in scratch.wfc("status", run).stdout
    assert (team.jobs(), team.turns()) == ({"todo": 1}, [])

    worker = team.hire()
    view = team.settled(run)
    assert (view.status, view.nodes[0].output, view.notes) == ("completed", "hello", [])
    assert team.turn_at("a")[1] is worker
    until(lambda: team.jobs() == {})


def test_a_worker_keeps_to_its_workspaces_folders_and_rules(team, scratch, tmp_path):
    second, unserved, served_extra, extra = folders = [tmp_path / name for name in "abcd"]
    for folder in folders:
        folder.mkdir()
        (folder / "wfc.toml").write_text(AGENTS)
    (second / "wfc.toml").write_text('[permissions]\ndeny = ["shell:touch *"]\n' + AGENTS)
    team.hire("--workspace", scratch.root, "--workspace", second, "--add-dir", served_extra)
    (second / "wfc.toml").write_text(AGENTS)  # So the rule is the worker's alone.

    [elsewhere] = team.launch(step("a"), workspace=unserved)
    [inside] = team.launch(step("a"), add_dirs=[served_extra])
    [outside] = team.launch(step("a"), add_dirs=[extra])
    [denied] = team.launch(watch("w", "touch made"), workspace=second, choices=Choices(allow_all=True))

    assert team.settled(inside).status == "completed"
    assert f"does not serve the folder {extra}" in team.settled(outside).pauses[0].message
    assert "was denied" in team.settled(denied).nodes[0].error
    assert not (second / "made").exists()
    assert b"ceiling" not in team.runs.store.load(denied)[0].agents
    assert f"--workspace {unserved}" in team.runs.view(elsewhere).notes[0]
    assert [run for run, *_ in team.turns()] == [inside]


@pytest.mark.parametrize(
    ("flags", "changes", "said"),
    [
        ([], {"WFC_TRUST": "0"}, "wfc trust"),
        ([], {}, "Is the server running"),
        ([], {"WFC_DB": "runs.db"}, "needs Postgres"),
        (["--allow", "shel:ls"], {}, "shel"),
        (["--heartbeat-timeout", "1"], {}, "at least 3s"),
    ],
)
def test_a_worker_refuses_to_start(scratch, flags, changes, said):
    scratch.env |= {"WFC_DB": f"postgresql:///runs?host={scratch.home}"} | changes
    refused = scratch.wfc("worker", *flags)
    assert refused.returncode == 2
    assert said in refused.stderr


def test_a_waiting_run_holds_no_slot_and_its_next_poll_is_a_job(team):
    team.hire("--concurrency", 1)
    parked = team.launch(watch("w", IDLE, HOURLY), count=3)
    [due] = team.launch(watch("w", IDLE, HOURLY, idleTimeoutSec=2))

    assert team.settled(due).summary.timed_out_watches == ["w"]
    assert team.runs.store.load(due)[0].epoch >= 3  # Its launcher, and a job on each side of the wait.
    until(lambda: team.jobs() == {"todo": 3})
    assert [team.runs.headline(run).status for run in parked] == ["running"] * 3
    assert query(team.url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]


def test_controls_on_a_parked_run_need_no_worker_and_leave_at_most_one_job(team):
    worker = team.hire()
    [run] = team.launch(parallel("both", "all", watch("w", IDLE, HOURLY), step("ask", agent="asking")))
    until(lambda: team.runs.view(run).pauses and team.jobs() == {"todo": 1})
    worker.terminate()
    assert worker.wait(30) == 0

    for _ in range(3):
        team.send(run, PauseRun())
        assert (team.runs.headline(run).status, team.jobs()) == ("paused", {})
        team.send(run, Resume())
        assert (team.runs.headline(run).status, team.jobs()) == ("running", {"todo": 1})
    asyncio.run(team.runs.send(run, Reply("yes")))  # In the foreground, and still it stays with the workers.
    assert (team.attempts(), team.jobs()) == ({"ask": 1}, {"todo": 1})
    team.send(run, Cancel())
    assert (team.runs.headline(run).status, team.jobs()) == ("aborted", {})


def test_controls_reach_a_run_that_a_worker_drives(team):
    team.hire()
    [run] = team.launch(step("a", agent="held"), step("b"))
    pid, _ = team.turn_at("a")
    team.send(run, Revise("new.json", '{"steps": []}', trusted=True))
    team.send(run, Cancel())
    view = team.settled(run)
    assert (view.status, [node.id for node in view.nodes]) == ("aborted", ["a"])
    until(lambda: not is_alive(pid))


def test_a_machine_without_the_workspace_steers_a_run_but_does_not_drive_it(team, scratch):
    scratch.write("ask.workflow.json", recipe(step("ask", agent="asking"), step("old")))
    paused = scratch.json("run", "ask.workflow.json")
    assert (paused["status"], team.jobs()) == ("paused", {})
    away = shutil.move(scratch.root, scratch.root.with_name("away"))

    (scratch.home / "new.yaml").write_text("steps: [{type: step, id: new, agent: scripted, prompt: revised}]")
    revised = scratch.wfc("revise", paused["id"], "new.yaml", cwd=scratch.home)
    replied = scratch.wfc("reply", paused["id"], "yes", cwd=scratch.home)
    assert (revised.returncode, replied.returncode) == (0, 0), revised.stderr
    assert "No worker serves" in replied.stderr

    shutil.move(away, scratch.root)
    team.hire()
    assert [node.output for node in team.settled(paused["id"]).nodes] == ["", "revised"]


def test_the_password_reaches_no_output_log_agent_or_watch(team, scratch):
    scratch.env |= {"DATABASE_URL": team.url, "DB_PASSWORD": PASSWORD, "KEPT": "yes"}
    scratch.write("wfc.toml", AGENTS + "[agents.env]\ncommand = 'env'")
    worker = team.hire()
    news = """env >&2; echo '{"outcome": "new-activity", "cursor": 1}'"""
    [run] = team.launch(step("a", agent="env"), watch("w", news), step("ask", agent="asking"))
    team.settled(run)

    del scratch.env["WFC_DB"]
    calls = [("status", run, "--db", team.url), ("logs", run, "--db", team.url)]
    status, logs = (done.stdout + done.stderr for done in (scratch.wfc(*call) for call in calls))
    assert "--db 'postgresql://wfc@/postgres" in status
    assert logs.count("KEPT=yes") == 2
    for spelling in (PASSWORD, quote(PASSWORD, safe="")):
        assert spelling not in status + logs + worker.said()


def test_a_run_may_work_in_its_worktree(team, scratch):
    for command in (["init"], ["add", "wfc.toml"], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
        subprocess.run(["git", *command], cwd=scratch.root, env=scratch.env, check=True, capture_output=True)
    run = scratch.json("run", scratch.write("a.workflow.json", recipe(step("a"))), "--worktree", "--detach")
    team.hire()
    assert team.settled(run["id"]).summary.changed_files == ("turns",)


def test_a_coding_agent_is_capped_and_goes_on_from_the_transcript_when_its_session_is_gone(team, scratch):
    def asking(command):
        call = {"toolCallId": command, "kind": "execute", "rawInput": {"command": command}}
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        parameters = {"sessionId": "s", "toolCall": call, "options": options}
        return "request", {"method": "session/request_permission", "params": parameters}

    script = scratch.home / "script.json"
    turns = [("say", "Half done."), asking("make test"), asking("make deploy")], [("say", "All done.")]
    script.write_text(json.dumps({"turns": turns, "load": "fail"}))
    command = [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / "support/fake_agent.py"), str(script)]
    scratch.write("wfc.toml", f"[backends.mine]\ncommand = {json.dumps(command)}")
    team.hire("--allow", "shell:make test")

    [run] = team.launch(step("a", "Ship it.", "wf-coder"), choices=Choices("mine", allow_all=True))
    assert [pause.access.subject for pause in team.settled(run).pauses] == ["make deploy"]
    team.send(run, Permit("allow"))
    assert team.settled(run).nodes[0].output == "All done."
    last_prompt = [line for line in script.with_suffix(".log").read_text().splitlines() if "session/prompt" in line][-1]
    assert "Ship it." in last_prompt and "Half done." in last_prompt
