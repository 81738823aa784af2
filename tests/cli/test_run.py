import os
import shlex
import subprocess

import pytest

from tests.support.recipes import parallel, repeat, step, stop_file, watch
from tests.support.stage import is_alive, reasons

A, B = step("a", "say one"), step("b", "say two")


def test_a_plan_runs_without_its_recipe(stage):
    file = stage.recipe(step("a", "{{task}}"), B, step("c", "{{a.output}}"), inputs={"task": "prompt"})
    assert stage.wfc("compile", file).returncode == 0
    (stage.root / file).unlink()
    path = stage.root / "generated/sample.plan.json"

    run = stage.json("run", "--task", "say -h é {{b.output}}", path, "--label", "mine")
    assert [node["status"] for node in run["nodes"]] == ["completed"] * 3
    assert stage.order() == "a b c" and "\n-h é {{b.output}}\n" in stage.calls("c")[0]["text"]
    assert stage.json("status", run["id"][:5]) == run
    assert [(r["id"], r["recipe"], r["label"]) for r in stage.json("list")["runs"]] == [(run["id"], "sample", "mine")]


@pytest.mark.parametrize(
    "node, arguments, way_out",
    [
        (step("b", "{{task}}"), [], "--input task="),
        (step("b", "{{task}}"), ["--task", "x", "--tsak", "y"], "Its inputs: task"),
        (step("b", "{{task}}"), ["--task", "two", "words"], "put quotes round"),
        (step("b", "{{task}}"), ["--task", os.fsdecode(b"\xff")], "not UTF-8"),
        (step("b", agent="nobody"), ["--task=x"], "wfc agents"),
        (step("b", agent="wf-coder"), ["--task=x"], "npm install"),
        (step("b", "{{c.output}}"), ["--task=x"], "{{c.output}}"),
        (repeat("r", B, stopCondition=stop_file("{{task}}/v.json")), ["--task=/elsewhere"], "--add-dir"),
        (watch("w") | {"handler": "jira"}, ["--task=x"], "github-pr"),
    ],
    ids=range(9),
)
def test_a_launch_is_refused_before_anything_runs(stage, node, arguments, way_out):
    done = stage.wfc("run", stage.recipe(A, node, inputs={"task": "prompt"}), *arguments)
    assert done.returncode == 2 and way_out in done.stderr
    assert not stage.calls() and not (stage.home / "runs.db").exists()


def test_a_workspace_runs_once_the_printed_command_has_trusted_it(stage):
    del stage.env["WFC_TRUST"]
    refused = stage.wfc("run", stage.recipe(A))
    assert refused.returncode == 2 and not stage.calls()
    assert stage.wfc(*shlex.split(refused.stderr.partition("run: wfc ")[2])).returncode == 0
    assert stage.wfc("run", "sample.workflow.json").returncode == 0
    stage.wfc("trust", "--revoke")
    (stage.root / "sample.workflow.json").rename(stage.home / "mine.workflow.json")
    assert "not trusted" in stage.wfc("run", stage.home / "mine.workflow.json").stderr  # For its wfc.toml.


def test_branches_run_together_and_a_loser_is_killed_whole_but_a_winners_server_is_not(stage):
    winner = step("a", "daemon server\nawait server\nawait child")
    run = stage.json(
        "run", stage.recipe(parallel("p", "any", winner, step("b", "daemon child\nawait never")), step("z", "ask ?"))
    )
    assert reasons(run) == ["need_input"] and not is_alive(stage.pid_in("child"))
    stage.write("chatter", "")  # Writing to its pipe must not kill it, now that wfc has gone.
    assert stage.json("status", run["id"]) == run
    assert not is_alive(stage.calls("b")[0]["pid"]) and is_alive(stage.pid_in("server"))
    assert stage.wfc("cancel", run["id"]).returncode == 0 and not is_alive(stage.pid_in("server"))


def test_text_from_a_step_never_acts_on_the_terminal(stage):
    hostile = "\x1b]0;title\x07\x1b[2J[bold]x[/]\u202e"
    shown = stage.wfc("run", stage.recipe(step(hostile, f"say {hostile}\nask {hostile}"), name=hostile))
    run_id = stage.calls()[0]["run_id"]
    for done in (shown, stage.wfc("status", run_id), stage.wfc("logs", run_id), stage.wfc("list")):
        assert "\\x1b[2J[bold]x[/]" in done.stdout and not set("\x1b\x07\u202e") & set(done.stdout + done.stderr)


def test_a_pipe_gets_plain_lines_and_the_log_reads_back(stage):
    done = stage.wfc("run", stage.recipe(repeat("r", step("a", "say one\nsay two"), times=2, at_cap="continue"), B))
    progress = [line.split(" ", 1)[1] for line in done.stderr.splitlines()[1:5]]
    assert progress == ["r running", "a#1 running", "a#1 completed", "a#2 running"]
    run_id = stage.calls()[0]["run_id"]
    assert stage.wfc("logs", run_id, "a").stdout.count("output:\n    one\n    two\n") == 2
    tail = stage.wfc("logs", run_id, "--limit", "1")
    assert tail.stdout.endswith(" run completed\n") and "--limit 0" in tail.stderr
    assert stage.wfc("logs", run_id, "nobody").returncode == 2


def git(stage, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=stage.root, env=stage.env, check=True, capture_output=True, text=True).stdout


def test_the_summary_names_the_files_that_the_run_wrote_and_a_worktree_keeps_them_apart(stage):
    stage.write(".gitignore", "calls\n")
    file = stage.recipe(step("a", "touch new é\ntouch tracked"))
    stage.write("tracked", "old")
    git(stage, "init")
    git(stage, "add", ".")
    git(stage, "commit", "-m", "Start")
    stage.write("dirty before", "")

    apart = stage.json("run", file, "--worktree")
    assert (stage.root / "tracked").read_text() == "old" and f"wfc/{apart['id']}" in git(stage, "branch")
    here = stage.json("run", file)
    assert apart["summary"]["changed_files"] == here["summary"]["changed_files"] == ["new é", "tracked"]
    stage.write("later", "")
    assert stage.json("status", here["id"])["summary"] == here["summary"]
    assert stage.json("delete", "--older-than", "0s")["deleted"] == [here["id"], apart["id"]]
    assert os.path.exists(f"{apart['workspace']}/new é")


def test_no_environment_variable_is_stored_and_wfcs_own_are_not_inherited(stage):
    stage.env["API_KEY"] = "hunter2-hunter2"
    stage.write("wfc.toml", '[agents.scripted]\ncommand = "env > seen"')
    assert stage.wfc("run", stage.recipe(A)).returncode == 0
    seen = (stage.root / "seen").read_text()
    assert "hunter2" in seen and "WFC_DB" not in seen and "WFC_TRUST" not in seen
    assert not any(b"hunter2" in path.read_bytes() for path in stage.home.rglob("*") if path.is_file())


def test_a_stale_stop_file_is_accepted_only_on_request(stage):
    stage.write("verdict.json", {"ok": True})
    file = stage.recipe(repeat("r", A, stopCondition=stop_file()))
    assert reasons(stage.json("run", file)) == ["stale_file"]
    assert stage.wfc("run", file, "--accept-stale-files").returncode == 0
