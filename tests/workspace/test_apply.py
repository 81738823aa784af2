"""`--worktree`, and `apply`, which brings such a run's changes home."""

from pathlib import Path

import pytest

import wfc
from tests.support.repositories import Repo
from tests.workspace.project import COMMIT, sh, writes


def test_changes_and_commits_are_merged_with_what_has_happened_here(project):
    run = project.completes(writes("a", COMMIT), sh("b", "sed -i s/1/one/ f.txt; rm old.txt"), worktree=True)
    assert project.status() == []
    project.write({"mine.txt": "mine\n"})
    project.commit("mine")
    project.write({"f.txt": "1\n2\n3\n4\nfive\n"})
    before = project.state()
    assert len(project.client.apply(run, dry_run=True).files) == 3 and project.state() == before

    project.client.apply(run)

    assert project.read("f.txt") == "one\n2\n3\n4\nfive\n" and project.status() == [" M f.txt", " D old.txt"]
    assert sorted(project.subjects()) == ['Merge "a"', "a", "first", "mine"]
    after = project.state()
    assert project.client.apply(run).files == [] and project.state() == after


@pytest.mark.parametrize(("side", "kept"), [("workspace", "mine\n"), ("copy", "theirs\n")])
def test_a_conflict_changes_nothing_until_a_side_is_chosen(project, side, kept):
    run = project.completes(writes("a", "echo theirs > f.txt"), worktree=True)
    project.write({"f.txt": "mine\n"})
    refused = project.scratch.wfc("apply", run)
    assert refused.returncode == 2 and "f.txt" in refused.stderr and project.status() == [" M f.txt"]
    project.client.apply(run, keep=side)
    assert (project.read("f.txt"), project.read("a.txt")) == (kept, "a\n")


def test_it_works_in_another_clone_and_once_the_worktree_is_gone(project, tmp_path):
    run = project.run(writes("a", COMMIT), writes("b"), worktree=True)
    project.git("clone", "-q", "--single-branch", "--no-local", ".", str(tmp_path / "clone"))
    project.git("worktree", "remove", "--force", run.workspace)
    project.client.apply(run.id, workspace=tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    assert clone.subjects() == ["a", "first"] and clone.git("status", "--porcelain") == "?? b.txt"
    clone.git("fsck")


def test_the_runs_own_folder_and_an_unrelated_one_are_refused(project, tmp_path):
    run = project.completes(writes("a"))
    with pytest.raises(wfc.Refusal, match="--redo"):
        project.client.apply(run)
    with pytest.raises(wfc.Refusal, match="no history in common"):
        project.client.apply(run, workspace=Repo(tmp_path / "other", {"x": "x"}).top)


def test_a_worktree_is_given_ignored_files_and_set_up_and_neither_is_applied(project):
    project.write({"wfc.toml": '[worktree]\ncopy = [".env"]\nsetup = "cp .env installed"\n', ".env": "KEY=1\n"})
    run = project.completes(sh("a", "cp installed a.txt"), worktree=True)
    project.client.apply(run)
    assert project.status() == ["?? a.txt"] and project.read("a.txt") == "KEY=1\n"


def test_a_failed_setup_starts_no_run_and_says_where_to_look(project):
    project.write({"wfc.toml": '[worktree]\nsetup = "echo no registry >&2; exit 7"\n'})
    with pytest.raises(wfc.Refusal, match="exited with code 7: no registry\nNo run was started") as refused:
        project.run(writes("a"), worktree=True)
    assert project.client.runs() == [] and Path(str(refused.value).split(" left in ")[1], "f.txt").exists()
