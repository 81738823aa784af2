"""What is recorded around each step, and what `diff` and the summary make of it."""

import os
import shutil
import stat

import pytest

import wfc
from tests.support.recipes import approval, parallel, recipe, repeat, step
from tests.support.repositories import Repo
from tests.workspace.project import COMMIT, sh, writes


def test_each_step_iteration_and_container_has_its_diff(project):
    count = sh("count", 'echo x > "$(grep -c count "$CALLS").txt"')
    run = project.completes(sh("tidy", "rm old.txt; mv f.txt g.txt"), repeat("loop", count, times=2, at_cap="continue"))
    assert project.changes(run, "tidy") == {"old.txt": "deleted", "g.txt": "renamed"}
    assert project.changes(run, "count#2") == {"2.txt": "added"}
    assert project.changes(run, "loop") == {"1.txt": "added", "2.txt": "added"}
    assert project.client.view(run).summary.changed_files == ("1.txt", "2.txt", "g.txt", "old.txt")


def test_what_a_person_does_while_no_node_runs_is_not_the_runs(project):
    project.write({"before.txt": "mine"})
    run = project.run(sh("a", "echo a >> f.txt"), approval("ok"), sh("b", "echo b >> f.txt")).id
    project.write({"between.txt": "mine", "f.txt": "mine\n" + project.read("f.txt")})
    project.client.approve(run)
    project.write({"after.txt": "mine"})
    [file] = project.client.diff(run).files
    assert (file.path, file.added, file.removed) == ("f.txt", 2, 0) and "+mine" not in file.patch


def test_steps_that_ran_at_once_in_one_folder_are_shown_together(project):
    meet = "until [ -e x.txt -a -e y.txt ]; do sleep 0.02; done"
    run = project.completes(parallel("p", "all", writes("x", meet), writes("y", meet)))
    diff = project.client.diff(run, "x")
    assert [file.path for file in diff.files] == ["x.txt", "y.txt"] and "y ran at once with x" in diff.notes[0]


def test_a_piped_diff_is_one_that_git_can_apply(project):
    run = project.completes(sh("a", r"printf '\0\377' > data; printf 'caf\351\r\n' >> f.txt; chmod +x old.txt"))
    changed, patch = project.files(), project.scratch.home / "patch"
    shown = project.scratch.spawn(["sh", "-c", '"$0" -m wfc diff $1 > "$2"', project.scratch.python, run, patch])
    assert project.scratch.collect(shown).returncode == 0
    project.client.undo(run)
    project.git("apply", str(patch))
    assert project.files() == changed


def test_the_users_repository_is_left_as_it_was(project):
    project.write({"staged.txt": "x"})
    project.git("add", "staged.txt")
    before = Repo(project.top / ".git").files()
    assert project.changes(project.completes(writes("a"))) == {"a.txt": "added"}
    assert Repo(project.top / ".git").files() == before


def test_checkpoints_are_private_and_outlive_a_rebase_and_a_prune(project):
    run = project.completes(sh("a", f"echo a > f.txt; {COMMIT}"))
    project.git("checkout", "-q", "--orphan", "other")
    project.write({"f.txt": "other\n"})
    project.commit("unrelated")
    project.git("branch", "-qD", "main")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert "-1\n" in project.client.diff(run).files[0].patch
    project.write({"f.txt": "a\n"})
    project.client.undo(run)
    assert project.read("f.txt") == "1\n2\n3\n4\n5\n" and project.subjects() == ["first"]
    assert stat.S_IMODE((project.data / "checkpoints" / run).stat().st_mode) == 0o700


def test_no_program_that_a_step_names_in_the_repository_is_run(project):
    project.write({"ignored/spy": '#!/bin/sh\ntouch "$HOME/ran"; cat\n'})
    spy = project.top / "ignored/spy"
    spy.chmod(0o755)
    settings = ("filter.spy.clean", "filter.spy.smudge", "core.fsmonitor", "diff.spy.textconv", "merge.spy.driver")
    hooks = ("post-checkout", "post-index-change", "reference-transaction")
    plant = [
        *(f"""git config {name} "'{spy}'" """ for name in settings),
        *(f"mkdir -p .git/hooks && cp ignored/spy .git/hooks/{name}" for name in hooks),
        "echo '* filter=spy diff=spy merge=spy' > .gitattributes",
    ]
    edits = sh("x", "sed -i s/1/one/ f.txt"), sh("y", "sed -i s/5/five/ f.txt")
    run = project.completes(writes("a", COMMIT, *plant), parallel("p", "all", *edits) | {"isolate": True})
    assert set(project.changes(run)) == {".gitattributes", "a.txt", "f.txt"}
    assert project.client.undo(run).branch and not (project.scratch.home / "ran").exists()


def test_a_filtered_file_keeps_its_bytes_when_a_run_goes_on_without_the_filter(project):
    project.git("config", "filter.upper.clean", "sed s/lower/LOWER/")
    project.write({".gitattributes": "*.up filter=upper\n", "word.up": "lower\n"})
    os.utime(project.top / "word.up", (1, 1))  # git reads a file again if it is as new as the index.
    project.commit("filtered")
    assert project.git("show", "HEAD:word.up") == "LOWER"
    run = project.run(sh("a", "echo > .gitattributes"), approval("ok"), sh("b", "echo other > word.up")).id
    project.client.approve(run)
    project.client.undo(run, start="b")
    assert project.read("word.up") == "lower\n"


def test_a_file_past_the_size_limit_is_named_and_not_kept(project):
    project.write({"wfc.toml": "[checkpoints]\nmax_file_mb = 0.001\n"})
    run = project.completes(writes("a", "head -c 5000 /dev/zero > big"))
    assert project.changes(run) == {"a.txt": "added", "big": "added"}
    assert "big" in project.client.undo(run).notes[0] and project.status() == ["?? big"]


def test_a_checkpoint_that_cannot_be_taken_loses_no_work_and_is_never_restored_from(project):
    run = project.run(writes("a", "mv .git/HEAD .git/head"), sh("mend", "mv .git/head .git/HEAD"), writes("b"))
    assert run.status == "completed" and "no checkpoint could be taken" in project.notes(run.id)
    with pytest.raises(wfc.Refusal, match="a checkpoint around a, mend is missing"):
        project.client.undo(run.id)
    with pytest.raises(wfc.Refusal, match="is missing"):
        project.client.rerun(run.id, start="a")
    project.client.undo(run.id, start="b")
    assert project.status() == ["?? a.txt"]


def test_a_stale_index_lock_stops_no_checkpoint(project):
    run = project.completes(sh("a", "touch .git/index.lock"), writes("b"), writes("c"))
    assert project.changes(run, "c") == {"c.txt": "added"} and (project.top / ".git/index.lock").exists()


@pytest.mark.parametrize("why", ["outside git", "turned off"])
def test_with_no_checkpoints_each_command_says_so_and_does_what_it_can(project, why):
    if why == "outside git":
        shutil.rmtree(project.top / ".git")
    else:
        project.write({"wfc.toml": "[checkpoints]\nenabled = false\n"})
    run = project.completes(writes("a"), writes("b"))
    for refused in (project.client.diff, project.client.undo, project.client.apply):
        with pytest.raises(wfc.Refusal, match="has no checkpoints"):
            refused(run)
    assert "No file is put back" in project.client.preview_rerun(run, start="b").files.notes[0]
    assert project.client.rerun(run, start="b").status == "completed" and project.calls() == "a b b"


def test_functions_take_none_unless_asked(project):
    def scribe(turn):
        project.write({"new.txt": turn.run_id})
        return "done"

    with wfc.Client(agents={"scripted": scribe}) as client:
        with pytest.raises(wfc.Refusal, match="checkpoints=True"):
            client.diff(client.run(recipe(step("a"))).id)
        assert project.changes(client.run(recipe(step("a")), checkpoints=True).id) == {"new.txt": "modified"}
