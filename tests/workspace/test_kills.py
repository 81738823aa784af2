"""SIGKILL just before each thing that wfc does to a disk, a process or its database, with real git."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys

import pytest

from tests.support.recipes import approval, parallel, sequence
from tests.support.scratch import until
from tests.workspace.project import COMMIT, sh
from wfc_runtime.store.store import Store

EFFECTS = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink", "os.chmod"}
# A crashed turn is made again, so each line gives the same files however far it got before.
FIRST = "rm -rf old.txt; mkdir -p deep/er; echo a > deep/er/a.txt; sed -i s/1/one/ f.txt; ln -sf f.txt link"
SECOND = "mkdir -p new; echo b > new/b.txt; chmod 600 new/b.txt; sed -i s/5/five/ f.txt"

# CI tries every so many moments, and the sweep each one.
pytestmark = pytest.mark.parametrize(
    "thorough", [pytest.param(False, marks=pytest.mark.slow), pytest.param(True, marks=pytest.mark.sweep)]
)


def die_at(moment, action):
    moments = itertools.count()

    def pass_a_moment():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def commit(*arguments, real=Store.commit):
        pass_a_moment()
        done = real(*arguments)
        pass_a_moment()
        return done

    Store.commit = commit
    sys.addaudithook(lambda event, _: event in EFFECTS and pass_a_moment())
    action()


def kills(project, action, stride):
    """Yields after each kill of `action`, which starts from the same disk each time, until one comes too late."""
    project.close()
    folders = {folder: folder.with_name(f"{folder.name}.kept") for folder in (project.top, project.scratch.home)}
    for folder, kept in folders.items():
        shutil.copytree(folder, kept, symlinks=True)
    for moment in itertools.count(stride // 2, stride):
        child = multiprocessing.get_context("fork").Process(target=die_at, args=(moment, action))
        child.start()
        child.join()
        if child.exitcode == 0:
            assert moment > 2 * stride, "it was hardly tried"
            return
        assert child.exitcode == -signal.SIGKILL
        print("killed at", moment)
        until(lambda: all(run.status != "running" for run in project.client.runs()))  # Its children had its lock.
        yield
        project.close()
        for folder, kept in folders.items():
            shutil.rmtree(folder)
            shutil.copytree(kept, folder, symlinks=True)
        os.chdir(project.top)


def outcome(project):
    """Without the ids of commits, which hold the time."""
    files = {name: each for name, each in project.files().items() if name != "sample.wfc.json"}
    return files, project.status(), project.subjects()


def texts(project):
    return {name: content for name, (_, content) in outcome(project)[0].items() if name != ".gitignore"}


AFTER_FIRST = {"deep/er/a.txt": b"a\n", "f.txt": b"one\n2\n3\n4\n5\n", "link": "f.txt"}
AFTER_BOTH = AFTER_FIRST | {"f.txt": b"one\n2\n3\n4\nfive\n", "new/b.txt": b"b\n"}


def test_a_step_and_its_checkpoint_are_durable_together(project, thorough):
    name, before = project.recipe(sh("a", FIRST), sh("b", SECOND)), outcome(project)
    for _ in kills(project, lambda: project.client.run(name), 1 if thorough else 23):
        for run in project.client.runs():
            assert run.status == "completed" or project.client.resume(run.id).status == "completed"
            assert texts(project) == AFTER_BOTH
            assert set(project.changes(run.id, "b")) == {"f.txt", "new/b.txt"}
            project.client.undo(run.id)
        assert outcome(project) == before


@pytest.mark.parametrize("then", ["finish", "take back"])
def test_an_undo_can_be_finished_or_taken_back(project, thorough, then):
    before = project.state()[1:], texts(project)
    run = project.completes(sh("a", f"{FIRST}; {COMMIT}"), sh("b", f"{SECOND}; git add new"))
    after = project.state()[1:], texts(project)
    for _ in kills(project, lambda: project.client.undo(run), 1 if thorough else 13):
        project.client.undo(run, redo=then == "take back")
        assert (project.state()[1:], texts(project)) == (before if then == "finish" else after)


def test_a_rerun_finds_the_right_files_however_far_the_last_try_got(project, thorough):
    old = project.completes(sh("a", FIRST), sh("b", f"rm f.txt; mkdir wrong; echo x > wrong/x; {COMMIT}"))
    project.recipe(sh("a", FIRST), sh("b", SECOND))
    for _ in kills(project, lambda: project.client.rerun(old), 1 if thorough else 23):
        newest = project.client.runs()[0]
        if newest.id == old:
            project.client.rerun(old)
        elif newest.status != "completed":
            project.client.resume(newest.id)
        assert texts(project) == AFTER_BOTH and project.subjects() == ["first"]
        assert project.calls().count("a") == 1 and project.git("log", "-1", "--format=%s", "main") == "b"


def test_an_apply_can_be_finished(project, thorough):
    run = project.completes(sh("a", f"{FIRST}; {COMMIT}"), worktree=True)
    project.scratch.collect(project.scratch.spawn(["sh", "-c", f"{SECOND}; git add -A; git commit -qm mine"]))
    for _ in kills(project, lambda: project.client.apply(run), 1 if thorough else 19):
        project.client.apply(run)
        assert texts(project) == AFTER_BOTH and project.status() == []
        assert sorted(project.subjects()) == ['Merge "a"', "a", "first", "mine"]


@pytest.mark.parametrize("then", ["resume", "cancel"])
def test_a_merge_happens_once_and_whole_or_not_at_all(project, thorough, then):
    held = sequence("held", sh("a", f"{FIRST}; {COMMIT}"), approval("ok"))
    run = project.run(parallel("p", "all", held, sh("b", f"{SECOND}; {COMMIT}")) | {"isolate": True}).id
    whole = [
        (texts(project), ["first"]),
        (AFTER_FIRST, ["a", "first"]),
        (AFTER_BOTH, ['Merge "b"', "a", "b", "first"]),
    ]
    for _ in kills(project, lambda: project.client.approve(run), 1 if thorough else 41):
        view = project.client.view(run)
        if then == "cancel" and view.status != "completed":
            project.client.cancel(run)
            assert (texts(project), sorted(project.subjects())) in whole and project.status() == []
            view = project.client.retry(run)
        while view.status == "paused":
            view = (project.client.approve if view.pauses[0].reason == "approval" else project.client.resume)(run)
        assert (texts(project), sorted(project.subjects())) == whole[-1] and project.status() == []
        assert sorted(project.calls().split()) == ["a", "b"] and project.notes(run).count("merged") == 2
        assert set(project.changes(run)) == {*AFTER_BOTH, "old.txt"}
