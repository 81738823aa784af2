"""`wfc run --remote` and `wfc worker --repo`."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import fake_backend
from tests.support.confinement import add_sandbox
from tests.support.postgres import query
from tests.support.recipes import approval, command, repeat, step, stop_file, watch
from tests.support.scratch import until
from wfc_runtime.agents.agent_set import Choices
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Resume
from wfc_runtime.engine.requests import Revise
from wfc_runtime.worker.remote_runs import FILES_PUT_BACK
from wfc_runtime.workspace.origin import repository_name

HOLD = 'echo $PPID >>"$BOARD/held"; until [ -e "$BOARD/go" ]; do sleep 0.05; done'
slow = pytest.mark.slow


def stored_objects(far):
    """Everything in the database's packs, unpacked."""
    unpacked = far.box.home / "unpacked.git"
    far.repo.git("init", "-q", "--bare", unpacked)
    for number, (pack,) in enumerate(query(far.url, "SELECT data FROM wfc_packs")):
        (unpacked / f"objects/pack/{number}.pack").write_bytes(pack)
        far.repo.git("index-pack", unpacked / f"objects/pack/{number}.pack")
    return far.repo.git(f"--git-dir={unpacked}", "cat-file", "--batch-all-objects", "--batch")


def pause_of(far, run):
    [pause] = far.settled(run).pauses
    return pause


def take_over(far, first, *flags, **options):
    """Once a step is held, kill its worker and let another go on."""
    far.noted("held")
    first.kill()
    first.wait()
    (far.board / "go").touch()
    return far.hire(*flags, **options)


@pytest.mark.parametrize(
    "url",
    [
        "git@Example.com:acme/shop.git",
        "https://me:t0ken@example.com/acme/shop",
        "ssh://git@example.com:2222/acme/shop.git/",
        "example.com:/acme/shop",
    ],
)
def test_a_repository_has_one_name_however_it_is_reached(url):
    assert repository_name(url, Path()) == "example.com/acme/shop"


@pytest.mark.parametrize("url", ["/srv/my shop.git", "file:///srv/my%20shop", "../my shop/.git", "../my shop/"])
def test_so_has_one_on_disk(url):
    assert repository_name(url, Path("/srv/clone")) == "/srv/my shop"


@slow
def test_work_that_was_never_pushed_goes_out_and_the_changes_come_back_to_any_clone(far, scratch):
    other = far.clone("other")
    far.publish({"wfc.toml": '[worktree]\ncopy = [".env"]\nsetup = "mkdir deps; echo lib >deps/lib"\n'})
    far.repo.write({"committed.txt": "not pushed\n"})
    far.repo.commit("not pushed")
    far.repo.write({"staged.txt": "staged\n"})
    far.repo.git("add", "staged.txt")
    far.repo.write({"loose.txt": "loose\n", ".env": "LAUNCHERS_SECRET\n"})
    before = far.repo.state()
    look = 'cat "$F" committed.txt deps/lib; git status --short --branch; test "$(head -c 7 .env)" = WORKERS'
    path = far.recipe(
        command("look", look, env={"F": "{{file}}"}),
        command("edit", "echo two >>a.txt; rm old.txt"),
        inputs={"file": {"type": "string"}},
    )

    launched = scratch.wfc("run", path, "--remote", "--file", scratch.root / "loose.txt")
    run = launched.stdout.strip()
    assert launched.returncode == 0 and "wfc worker --repo URL" in launched.stderr
    far.send(run, PauseRun())  # Until the worker has its own `.env`.
    worker = far.hire()
    [clone] = (worker.disk / ".local/share/wfc/repositories").glob("*/")
    (clone / ".env").write_text("WORKERS_SECRET\n")
    assert scratch.wfc("resume", run).returncode == 0
    view = far.settled(run)

    assert view.status == "completed", view.nodes
    assert view.nodes[0].output.splitlines() == [
        *("loose", "not pushed", "lib"),
        *("## main...origin/main [ahead 1]", "A  staged.txt", "?? loose.txt"),
    ]
    assert far.repo.state() == before
    objects = stored_objects(far)
    assert "not pushed" in objects and "SECRET" not in objects
    changes = scratch.json("diff", run, cwd=other.top)["files"]  # This clone has to fetch the run's start.
    assert {file["path"]: file["change"] for file in changes} == {"a.txt": "modified", "old.txt": "deleted"}
    for repo in (other, far.repo):
        assert scratch.wfc("apply", run, cwd=repo.top).returncode == 0
        assert (repo.read("a.txt"), repo.read("old.txt")) == ("one\ntwo\n", None)
    assert other.read("loose.txt") is None and other.git("rev-parse", "origin/main") == other.git("rev-parse", "HEAD")
    for refused in ("undo", "rerun"):
        assert f"wfc apply {run}" in scratch.wfc(refused, run).stderr
    until(lambda: not any(worker.disk.glob(".local/share/wfc/workers/*/*")))
    assert scratch.wfc("delete", run).returncode == 0
    assert query(far.url, "SELECT count(*) FROM wfc_packs") == [(0,)]
    assert not any((scratch.home / ".local/share/wfc/checkpoints").iterdir())


@slow
def test_another_worker_goes_on_from_the_last_checkpoint_with_the_runs_branches_and_paths(far, scratch):
    other, first = far.clone("other"), far.hire()
    plan = 'echo plan >"{{run.dir}}/plan"; git switch -qc fix; echo two >>a.txt; git commit -qam two; printf %s "$PWD"'
    work = f'cat "$PLAN" "$THERE/a.txt"; echo three >>a.txt; {HOLD}; git log --format=%s main..; git commit -qam three'
    run = far.launch(
        step("plan", plan, "sh", artifacts={"plan": "{{run.dir}}/plan"}),
        watch("w", """echo seen >polled.txt; echo '{"outcome": "new-activity", "payload": "x", "cursor": 1}'"""),
        command("work", work, env={"PLAN": "{{artifacts.plan}}", "THERE": "{{plan.output}}"}),
    )
    far.noted("held")
    assert scratch.json("diff", run, "plan")["files"][0]["path"] == "a.txt"
    second = take_over(far, first)
    view = far.settled(run)

    assert view.status == "completed", view.nodes
    assert view.nodes[-1].output.split() == ["plan", "one", "two", "two"]
    assert Path(view.artifacts["plan"]).is_relative_to(second.disk)
    assert scratch.wfc("apply", run, cwd=other.top).returncode == 0
    assert (other.read("a.txt"), other.read("polled.txt")) == ("one\ntwo\nthree\n", "seen\n")
    assert other.subjects() == ["three", "two", "first"]


@slow
def test_a_takeover_makes_no_stop_file_fresh_or_stale(far):
    far.publish({"old.json": '{"ok": true}'})
    first = far.hire()
    write = command("write", """echo '{"ok": true}' >new.json""")
    fresh = far.launch(repeat("loop", write, command("hold", HOLD), stopCondition=stop_file("new.json")))
    stale = far.launch(repeat("loop", command("hold", HOLD), stopCondition=stop_file("old.json")))
    until(lambda: len(far.noted("held").split()) == 2)
    take_over(far, first)

    assert far.settled(fresh).status == "completed" and far.runs.view(fresh).summary.steps == 2
    assert pause_of(far, stale).reason == "stale_file"


@slow
def test_only_the_worker_needs_a_coding_agent_and_its_session_hears_of_a_takeover(far):
    script = far.board / "agent.json"
    argv = [sys.executable, "-I", "-S", str(Path(fake_backend.__file__).with_name("fake_agent.py")), str(script)]
    settings = f"[backends.mine]\ncommand = {json.dumps(argv)}\nasks_before = ['shell']\n"
    cut_short = [("file", ["lost.txt", "x"]), ("shell", [HOLD, "SHELL"])]
    script.write_text(json.dumps({"turns": [cut_short, [("file", ["made.txt", "made\n"]), ("say", "Done.")]]}))
    far.publish({".kiro/agents/coder.json": json.dumps({"name": "coder", "prompt": "Code.", "tools": ["*"]})})
    run = far.launch(step("code", "Make it.", "coder"), choices=Choices(allow_all=True))

    bare = far.hire()
    assert "no coding agent is installed" in pause_of(far, run).message
    bare.terminate()
    first = far.hire("--allow-all", settings=settings)
    far.send(run, Resume())
    take_over(far, first, "--allow-all", settings=settings)

    assert far.settled(run).status == "completed"
    assert FILES_PUT_BACK in script.with_suffix(".log").read_text()
    assert [file["path"] for file in far.box.json("diff", run)["files"]] == ["made.txt"]


@slow
def test_a_commit_made_in_the_sandbox_goes_back_with_the_rest_of_a_turn_that_was_cut_short(far, scratch):
    add_sandbox(scratch)
    first = far.hire()
    line = "echo two >>a.txt; git commit --allow-empty -qam two; mkdir deps; until rm deps/go; do sleep 0.1; done"
    run = far.launch(command("a", line, sandbox=True))
    [deps] = until(lambda: list(first.disk.glob(f".local/share/wfc/workers/*/{run}/work/deps")), 60)
    deps.joinpath("first").touch()
    first.kill()
    first.wait()
    far.hire(disk=first.disk)
    until(lambda: deps.exists() and not deps.joinpath("first").exists(), 60)
    deps.joinpath("go").touch()

    assert far.settled(run).status == "completed" and scratch.wfc("apply", run).returncode == 0
    assert (far.repo.read("a.txt"), far.repo.subjects()) == ("one\ntwo\n", ["two", "first"])


@slow
def test_a_worker_keeps_to_its_own_repositories_and_rules(far, scratch):
    far.publish({"wfc.toml": '[permissions]\ndeny = ["shell:touch *"]\n'})
    far.hire()
    far.repo.write({"wfc.toml": ""})
    denied = far.launch(command("a", "touch x"), choices=Choices(allow_all=True))
    far.repo.git("remote", "set-url", "origin", "https://me:t0ken@example.invalid/other.git")
    unserved = far.launch(command("a"))

    assert far.settled(denied).status == "failed" and "touch" in far.runs.view(denied).nodes[0].error
    view = far.runs.view(unserved)
    assert view.status == "running" and "example.invalid/other" in view.notes[0]
    assert b"t0ken" not in b"".join(row for (row,) in query(far.url, "SELECT settings FROM wfc_launches"))
    far.send(unserved, Cancel())
    assert far.settled(unserved).status == "aborted"


@slow
def test_a_paused_run_keeps_its_folder_and_can_be_revised_from_the_launcher(far):
    far.publish({"wfc.toml": '[agents.sh]\ncommand = "sh"\n[worktree]\nsetup = \'echo x >>"$BOARD/setups"\'\n'})
    far.hire()
    run = far.launch(command("a", "mkdir deps; echo kept >deps/x"), approval("ok"), command("b", "false"))
    assert pause_of(far, run).reason == "approval"

    far.send(run, Revise("new.wfc.json", json.dumps({"steps": [step("c", "cat deps/x", "sh")]})))
    far.send(run, Approve(True))

    assert far.settled(run).nodes[-1].output.strip() == "kept"
    assert far.noted("setups") == "x"


def test_a_launch_that_cannot_reach_a_worker_is_refused_and_leaves_nothing(far, scratch):
    def refusal(*flags):
        done = scratch.wfc("run", far.recipe(command("a")), "--remote", *flags)
        assert done.returncode == 2
        return done.stderr

    assert "postgresql://" in refusal("--db", scratch.home / "runs.db")
    far.repo.write({"wfc.toml": "[checkpoints]\nmax_transfer_mb = 0.1\n", "big.bin": os.urandom(200_000)})
    assert "big.bin cannot be read, or is larger than 0.1 MB" in refusal()
    far.repo.git("remote", "remove", "origin")
    assert "git remote add origin" in refusal()
    assert far.runs.listing() == [] and not any((scratch.home / ".local/share/wfc/checkpoints").iterdir())


def test_a_worker_says_why_it_cannot_clone(far, scratch):
    done = scratch.wfc("worker", "--repo", scratch.home / "nowhere.git")
    assert done.returncode == 2 and "cannot serve" in done.stderr and "does not exist" in done.stderr


@slow
def test_a_commit_that_cannot_be_fetched_and_a_failed_setup_pause_the_run(far):
    far.hire()
    far.publish({"wfc.toml": "[worktree]\nsetup = '[ -e \"$BOARD/go\" ] || { echo no registry >&2; exit 7; }'\n"})
    shutil.move(far.origin, far.board / "away")
    run = far.launch(command("a", "echo two >>a.txt"))

    pause = pause_of(far, run)
    assert pause.reason == "workspace" and f"{far.repo.git('rev-parse', 'HEAD')}, which cannot be" in pause.message
    shutil.move(far.board / "away", far.origin)
    far.send(run, Resume())
    assert "exited with code 7: no registry" in pause_of(far, run).message
    (far.board / "go").touch()
    far.send(run, Resume())
    assert far.settled(run).summary.changed_files == ("a.txt",)


@slow
@pytest.mark.parametrize(
    ("line", "said", "cure"),
    [
        ("for n in 1 2 3; do head -c 50000 /dev/urandom >big$n; done", "the largest are big", "rm big*"),
        ("head -c 200000 /dev/urandom >big", "big cannot be read, or is larger than 0.1 MB", "rm big"),
        ("git add -f .env", ".env was ignored", "git reset -q"),
        (": >.gitignore", ".env was ignored", "git checkout -q .gitignore"),
    ],
)
def test_changes_that_must_not_be_sent_pause_the_step_and_stay_on_its_worker(far, scratch, line, said, cure):
    far.publish({"wfc.toml": "[worktree]\nsetup = 'echo SECRET$((6 * 7)) >.env'\n"})
    far.hire(settings="[checkpoints]\nmax_transfer_mb = 0.1\n")
    run = far.launch(command("a", f"[ -e work.txt ] || {{ echo work >work.txt; {line}; }}"), command("b"))

    pause = pause_of(far, run)
    folder = far.runs.view(run).workspace
    assert (pause.node, pause.reason) == ("a", "workspace") and said in pause.message and folder in pause.message
    scratch.collect(scratch.spawn(["sh", "-c", cure], cwd=folder))
    far.send(run, Resume())

    assert far.settled(run).status == "completed"
    assert [file["path"] for file in scratch.json("diff", run, "a")["files"]] == ["work.txt"]
    assert "SECRET42" not in stored_objects(far)


@slow
def test_a_full_disk_pauses_the_run_and_a_worker_with_room_finishes_it(far, scratch):
    cramped = far.hire(size="2m")
    fill = 'echo three >>a.txt; [ -e "$BOARD/go" ] || head -c 9000000 /dev/zero >.env; true'
    run = far.launch(command("a", "echo two >>a.txt"), command("b", fill))

    pause = pause_of(far, run)
    assert (pause.node, pause.reason) == ("b", "workspace") and "is full" in pause.message
    cramped.terminate()
    cramped.wait()
    (far.board / "go").touch()
    far.hire()
    far.send(run, Resume())

    assert far.settled(run).status == "completed" and scratch.wfc("apply", run).returncode == 0
    assert far.repo.read("a.txt") == "one\ntwo\nthree\n"
