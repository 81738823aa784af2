"""Going back never loses anything."""

import pytest

import wfc
from tests.support.recipes import approval, parallel, repeat
from tests.support.repositories import Repo
from tests.support.scratch import until
from tests.workspace.project import COMMIT, sh, writes


def test_only_what_the_steps_changed_goes_back_and_it_can_be_put_back_again(project):
    run = project.completes(writes("a"), sh("b", "git rm -q old.txt; git mv f.txt g.txt"))
    project.write({"mine.txt": "mine", "mine.log": "mine"})
    project.git("add", "mine.txt")
    after = project.state()
    assert len(project.client.undo(run, dry_run=True).files) == 4 and project.state() == after
    assert project.client.undo(run).outside[0].endswith("echo a > a.txt")
    assert project.status() == ["A  mine.txt"] and project.read("mine.log") == "mine"
    project.client.undo(run, redo=True)
    assert project.state() == after


def test_from_one_iteration_on(project):
    run = project.completes(repeat("loop", sh("a", "echo x >> new.txt"), at_cap="continue"))
    project.client.undo(run, start="a#2")
    assert project.read("new.txt") == "x\n"


def test_from_an_isolated_branch_on(project):
    run = project.completes(parallel("p", "all", writes("x"), writes("y")) | {"isolate": True}, writes("z"))
    project.client.undo(run, start="y")
    assert project.status() == ["?? x.txt"]


def test_a_later_edit_is_named_and_nothing_is_done(project):
    run = project.completes(writes("a"), writes("b"))
    project.write({"b.txt": "mine\n"})
    before = project.state()
    with pytest.raises(wfc.Refusal, match=rf"changed b\.txt too.*wfc rerun {run} --worktree"):
        project.client.undo(run)
    assert project.state() == before


def test_commits_stay_on_their_branch(project):
    run = project.completes(writes("a", COMMIT), writes("b", COMMIT))
    assert project.client.undo(run, start="b").branch == f"wfc/{run}-undo" == project.git("branch", "--show-current")
    assert project.subjects() == ["a", "first"] and project.git("log", "-1", "--format=%s", "main") == "b"
    assert project.status() == []
    project.client.undo(run, redo=True)
    assert project.git("branch", "--show-current") == "main" and project.status() == []


def test_a_running_run_is_refused_and_a_paused_one_is_not(project):
    waiting = writes("a", 'until [ -e "$HOME/go" ]; do sleep 0.02; done')
    process = project.scratch.start("run", project.recipe(waiting, approval("ok")))
    until(project.calls)
    run = project.client.runs()[0].id
    for refused in (project.client.undo, project.client.rerun):
        with pytest.raises(wfc.Refusal, match="is running"):
            refused(run)
    (project.scratch.home / "go").touch()
    assert project.scratch.collect(process).returncode == 3
    assert "The run is paused" in project.client.undo(run).notes[0] and project.status() == []


def test_a_crashed_turn_owns_the_changes_up_to_now_and_is_marked_uncertain(project):
    process = project.scratch.start("run", project.recipe(writes("a", "sleep 60")))
    until(lambda: project.read("a.txt"))
    process.kill()
    process.wait()
    run = project.client.runs()[0].id
    assert project.client.diff(run).notes[0].startswith("Uncertain")
    assert project.client.undo(run).notes[0].startswith("Uncertain") and project.status() == []


# Faults that other tools have had.


def test_files_that_were_never_saved_are_never_cleaned_away(project):
    project.write({"ignored/data.db": "precious", "notes.log": "precious", "untracked.txt": "precious"})
    run = project.completes(writes("a"))
    project.write({"later/work.txt": "precious"})
    before = project.files()
    project.client.undo(run)
    assert before.pop("a.txt") and project.files() == before


def test_putting_an_old_gitignore_back_deletes_nothing_that_it_no_longer_ignores(project):
    run = project.completes(sh("a", "echo cache/ >> .gitignore"))
    project.write({"cache/model.bin": "precious"})
    project.client.undo(run)
    assert project.status() == ["?? cache/model.bin"]


def test_a_file_that_a_step_stopped_ignoring_is_not_taken_for_a_new_one(project):
    project.write({"ignored/data.db": "precious"})
    run = project.completes(sh("a", "echo > .gitignore"))
    assert "ignored/data.db" in project.client.undo(run).notes[0]
    assert project.read("ignored/data.db") == "precious" and project.status() == []


def test_a_nested_repository_is_never_moved_and_its_files_go_back(project):
    nested = Repo(project.top / "vendor", {"lib.txt": "lib\n"})
    before, changed_at = nested.state(), (nested.top / ".git").stat().st_ctime_ns
    run = project.completes(sh("a", "echo more >> vendor/lib.txt; touch vendor/new"))
    project.client.undo(run)
    assert (nested.top / ".git").stat().st_ctime_ns == changed_at and nested.state() == before


def test_a_small_ignored_file_that_is_gone_comes_back(project):
    project.write({".env": "KEY=1\n", "edited.log": "old"})
    run = project.completes(sh("a", "git clean -qfx -e '*.json'; echo new > edited.log"))
    assert project.changes(run) == {} and project.read(".env") is None
    project.client.undo(run)
    assert (project.read(".env"), project.read("edited.log")) == ("KEY=1\n", "new\n")
