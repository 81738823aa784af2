"""`isolate`: each branch or item in a copy of its own, merged back in order."""

import json
import shutil
from pathlib import Path

import pytest

import wfc
from tests.support.recipes import approval, for_each, parallel, recipe, repeat, sequence, step, stop_file, try_, watch
from tests.workspace.project import COMMIT, sh, writes


def isolated(*branches, join="all", id="p"):
    return parallel(id, join, *branches) | {"isolate": True}


def each(items, line, **fields):
    return for_each("each", items, sh("do", line, env={"ITEM": "{{item}}"}), isolate=True, **fields)


def after(name):
    """Waits for a mark that another branch leaves outside its copy."""
    return f'until [ -e "$HOME/{name}" ]; do sleep 0.02; done'


def test_branches_see_only_their_own_edits_and_are_merged_line_by_line(project):
    first = sh("x", 'sed -i s/1/one/ f.txt && rm old.txt && touch "$HOME/x"')
    second = sh("y", f"{after('x')}; grep -q 1 f.txt && sed -i s/5/five/ f.txt && chmod +x f.txt && ln -s f.txt link")
    run = project.completes(isolated(first, second))
    assert project.files()["f.txt"] == ("0o755", b"one\n2\n3\n4\nfive\n")
    assert project.changes(run, "x") == {"f.txt": "modified", "old.txt": "deleted"}
    assert project.changes(run, "y") == {"f.txt": "modified", "link": "added"}
    assert project.changes(run) == project.changes(run, "p") == project.changes(run, "x") | {"link": "added"}
    assert project.copies() == []
    project.client.undo(run)
    assert project.status() == []


def test_a_copy_has_uncommitted_work_which_is_never_committed_for_the_user(project):
    project.write({"f.txt": "edited\n", "staged.txt": "s\n", "new.txt": "n\n", ".env": "KEY=1\n"})
    project.git("add", "staged.txt")
    before = project.status()
    look = sh("x", f'git status --porcelain -uall > "$HOME/seen" && [ ! -e .env ] && echo x > x.txt && {COMMIT}')
    run = project.completes(isolated(look, sh("y")))
    assert (project.scratch.home / "seen").read_text().splitlines() == before
    assert project.subjects() == ["first"] and project.status() == [*before, "?? x.txt"]
    assert "merged as uncommitted changes, since the workspace had uncommitted work" in project.notes(run)


def test_commits_stay_commits(project):
    project.completes(isolated(writes("x", COMMIT), writes("y", COMMIT, "echo loose > loose.txt")))
    assert sorted(project.subjects()) == ['Merge "y"', "first", "x", "y"]
    assert project.status() == ["?? loose.txt"] and project.git("branch") == "* main"
    project.git("fsck", "--no-dangling")


def test_a_branch_is_merged_only_after_those_declared_before_it(project):
    project.completes(
        isolated(sh("x", f"{after('y')}; echo x > x.txt; {COMMIT}"), writes("y", COMMIT, 'touch "$HOME/y"'))
    )
    assert project.git("log", "--first-parent", "--format=%s").splitlines() == ['Merge "y"', "x", "first"]


def test_only_the_winner_of_a_race_is_merged(project):
    loser, winner = writes("x", 'touch "$HOME/x"', "sleep 60"), sh("y", f"{after('x')}; touch won")
    run = project.completes(isolated(loser, winner, join="any"))
    assert project.status() == ["?? won"] and project.copies() == []
    assert project.changes(run, "x") == {"x.txt": "added"}
    assert "has not reached the workspace" in project.client.diff(run, "x").notes[0]


def test_a_losers_finally_runs_in_its_own_copy(project):
    cleanup = [sh("sweep", 'ls > "$HOME/seen"; rm -f *.txt won'), writes("late")]
    loser = try_("t", writes("x", 'touch "$HOME/x"', "sleep 60"), cleanup=cleanup)
    project.completes(isolated(sh("y", f"{after('x')}; touch won"), loser, join="any"))
    assert "x.txt" in (project.scratch.home / "seen").read_text().split()
    assert project.status() == ["?? won"] and project.copies() == []


def test_an_item_that_can_never_complete_still_works_in_its_copy(project):
    gives_up = sequence("all", repeat("loop", writes("x"), at_cap="abort"))
    project.completes(for_each("each", ["a"], gives_up, writes("never"), isolate=True, onItemFailure="continue"))
    assert project.status() == []


def test_later_items_start_from_the_result_and_a_failed_one_leaves_only_its_diff(project):
    line = 'ls -A > "$HOME/$ITEM"; echo $ITEM >> f.txt; touch $ITEM $ITEM.log; git add $ITEM; [ $ITEM != b ]'
    run = project.completes(each(["a", "b", "c"], line, onItemFailure="continue"))
    assert project.read("f.txt").split()[-2:] == ["a", "c"]
    assert (project.scratch.home / "c").read_text().split() == [".git", ".gitignore", "a", "f.txt", "old.txt"]
    assert project.changes(run, "each#2") == {"b": "added", "f.txt": "modified"}
    assert set(project.changes(run)) == {"a", "c", "f.txt"} and project.copies() == []


def test_what_a_failed_items_watch_wrote_does_not_reach_the_next(project):
    project.write({"ignored/poll": 'touch stray; echo \'{"outcome": "new-activity", "cursor": 1}\''})
    polling = repeat("loop", watch("w", f"sh '{project.top}/ignored/poll'"), times=1, until="false", when='item == "a"')
    body = sh("look", "[ ! -e stray ] && touch looked"), polling
    project.completes(for_each("each", ["a", "b"], *body, isolate=True, onItemFailure="continue"))
    assert project.status() == ["?? looked"]


def test_copies_nest(project):
    inner = isolated(sh("x", "cp a.txt x.txt"), writes("y"), id="inner")
    run = project.completes(
        isolated(sequence("left", writes("a"), inner, sh("b", "cat x.txt y.txt > b.txt")), writes("z"))
    )
    assert project.read("b.txt") == "a\ny\n" and project.read("z.txt") == "z\n" and project.copies() == []
    assert set(project.changes(run, "inner")) == {"x.txt", "y.txt"}
    assert set(project.changes(run, "left")) == {"a.txt", "b.txt", "x.txt", "y.txt"}


def test_a_workspace_beneath_the_top_of_its_repository(project, monkeypatch):
    project.write({"app/main.txt": "main\n"})
    project.commit("app")
    monkeypatch.chdir(project.top / "app")
    run = project.client.run(recipe(isolated(sh("x", "cp main.txt x.txt; echo up >> ../f.txt"), writes("y"))))
    assert project.status() == [" M f.txt", "?? app/x.txt", "?? app/y.txt"]
    assert set(project.changes(run.id)) == {"../f.txt", "x.txt", "y.txt"}


def test_files_too_large_for_a_checkpoint_are_copied_and_merged(project):
    project.write({"wfc.toml": "[checkpoints]\nmax_file_mb = 0.001\n", "big": b"1" * 5000, "other": b"2" * 5000})
    project.completes(isolated(sh("x", "cat big big > bigger; echo >> big"), sh("y", "cp other moved; rm other")))
    sizes = {name: len(content) for name, (_, content) in project.files().items() if len(content) > 999}
    assert sizes == {"big": 5001, "bigger": 10000, "moved": 5000}


# Conflicts.


@pytest.fixture
def conflict(project):
    run = project.run(isolated(sh("x", "echo x > f.txt"), writes("y", "echo y > f.txt")), writes("z"))
    assert [pause.reason for pause in run.pauses] == ["conflict"] and project.status() == [" M f.txt"]
    return run


@pytest.mark.parametrize(("side", "kept"), [("workspace", "x\n"), ("copy", "y\n")])
def test_either_side_of_a_conflict_can_be_kept(project, conflict, side, kept):
    assert any(each.endswith(f"--keep {side}") for each in conflict.pauses[0].commands)
    assert project.client.resume(conflict.id, keep=side).status == "completed"
    assert [project.read(name) for name in ("f.txt", "y.txt", "z.txt")] == [kept, "y\n", "z\n"]
    assert project.calls().count("y") == 1 and project.copies() == []


def test_a_conflict_can_be_mended_by_hand(project, conflict):
    assert project.client.resume(conflict.id).pauses[0].reason == "conflict"
    copy = Path(conflict.pauses[0].message.split("Its copy is in ")[1].split(". Keep")[0])
    assert (copy / "f.txt").read_text() == "y\n"
    project.write({"f.txt": "both\n"})
    assert project.client.resume(conflict.id, keep="workspace").status == "completed"
    assert project.read("f.txt") == "both\n" and project.read("y.txt") == "y\n"


def test_a_copy_that_someone_removed_is_merged_from_its_checkpoint(project, conflict):
    shutil.rmtree(project.data / "copies")
    assert project.client.resume(conflict.id, keep="copy").status == "completed"
    assert project.read("f.txt") == "y\n" and project.copies() == []


def test_a_cancel_leaves_nothing_of_an_unmerged_branch_and_a_retry_finds_it_again(project, conflict):
    assert project.client.cancel(conflict.id).status == "aborted"
    assert project.status() == [" M f.txt"] and project.copies() == []
    assert project.client.retry(conflict.id).pauses[0].reason == "conflict"
    assert project.client.resume(conflict.id, keep="copy").status == "completed" and project.read("y.txt") == "y\n"


def test_a_persons_edit_during_the_run_is_merged_or_in_conflict_but_never_lost(project):
    run = project.run(isolated(sequence("s", sh("x", "sed -i s/1/one/ f.txt; rm old.txt"), approval("ok")), sh("y")))
    project.write({"f.txt": "1\n2\n3\n4\nmine\n", "old.txt": "mine\n"})
    assert "conflicts in old.txt," in project.client.approve(run.id).pauses[0].message
    assert project.read("f.txt") == "1\n2\n3\n4\nmine\n"
    project.client.resume(run.id, keep="workspace")
    assert (project.read("f.txt"), project.read("old.txt")) == ("one\n2\n3\n4\nmine\n", "mine\n")


def test_a_file_and_a_folder_of_one_name_conflict(project):
    run = project.run(isolated(sh("x", "echo x > name"), sh("y", "mkdir name; echo y > name/in")))
    assert run.pauses[0].reason == "conflict" and project.read("name") == "x\n"
    assert project.client.resume(run.id, keep="copy").status == "completed" and project.read("name/in") == "y\n"


def test_a_locked_index_holds_a_merge_of_commits_until_it_is_free(project):
    run = project.run(isolated(writes("x", COMMIT, f'touch "{project.top}/.git/index.lock"'), sh("y")))
    assert run.pauses[0].reason == "workspace" and "index.lock" in run.pauses[0].message
    assert project.read("x.txt") is None
    (project.top / ".git/index.lock").unlink()
    assert project.client.resume(run.id).status == "completed" and project.subjects() == ["x", "first"]


# What follows the copy.


def reporter(turn):
    path = Path(turn.workspace, turn.text.partition(" ")[2])
    if turn.text.startswith("read"):
        return f"{path}: {path.read_text()}"
    path.parent.mkdir(exist_ok=True)
    path.write_text(turn.node)
    return "done"


def report(id, path):
    return step(id, f"write {path}", artifacts={id: path})


def test_an_ignored_artifact_follows_the_copy_and_replaces_an_earlier_runs(project):
    project.write({"ignored/a.md": "from last week"})
    left = sequence("left", report("a", "ignored/a.md"), step("inside", "read {{artifacts.a}}"))
    nodes = isolated(left, report("b", "ignored/b.md")), step("outside", "read {{artifacts.a}}")
    with wfc.Client(agents={"scripted": reporter}) as client:
        run = client.run(recipe(*nodes))
    assert run.status == "completed", (run.pauses, [node.error for node in run.nodes])
    outputs = {node.id: node.output for node in run.nodes}
    assert outputs["inside"].startswith(str(project.data)) and outputs["outside"] == f"{project.top}/ignored/a.md: a"
    assert project.changes(run.id) == {"ignored/a.md": "modified", "ignored/b.md": "added"}
    project.client.undo(run.id)
    assert (project.read("ignored/a.md"), project.read("ignored/b.md")) == ("from last week", None)


def test_two_branches_that_write_one_ignored_artifact_conflict(project):
    project.write({"ignored/r.md": "from last week"})
    run = wfc.run(
        recipe(isolated(report("a", "ignored/r.md"), report("b", "ignored/r.md"))), agents={"scripted": reporter}
    )
    assert run.pauses[0].reason == "conflict" and project.read("ignored/r.md") == "a"


def test_each_item_has_its_own_stop_file_and_scratch_folder(project):
    verdict = 'echo $ITEM > "$DIR/note"; echo x >> $ITEM.txt; [ "$(grep -c x $ITEM.txt)" = 2 ] && ok=true || ok=false; '
    verdict += 'echo "{\\"ok\\": $ok, \\"by\\": \\"$ITEM\\"}" > verdict.json'
    body = sh("judge", verdict, env={"ITEM": "{{item}}", "DIR": "{{run.dir}}"})
    loop = repeat("loop", body, stopCondition=stop_file())
    run = project.completes(for_each("each", ["a", "b", "c"], loop, isolate=True, concurrency=2))
    assert [project.read(f"{item}.txt") for item in "abc"] == ["x\nx\n"] * 3
    assert json.loads(project.read("verdict.json"))["by"] == "c"
    assert "wrote over what an earlier branch left in `run.dir`" in project.notes(run)


def test_a_retry_goes_on_in_the_copy_as_the_failed_branch_left_it(project):
    run = project.run(isolated(writes("x"), sequence("s", writes("y"), sh("z", '[ -e "$HOME/ok" ] && cp y.txt z.txt'))))
    assert run.status == "failed" and project.status() == ["?? x.txt"] and project.copies() == []
    (project.scratch.home / "ok").touch()
    assert project.client.retry(run.id).status == "completed"
    assert project.read("z.txt") == "y\n" and project.calls().count("y") == 1


def test_deleting_a_run_removes_its_checkpoints_and_no_worktree(project):
    run = project.completes(isolated(writes("x"), writes("y")), worktree=True)
    assert project.scratch.wfc("delete", run).returncode == 0
    assert list(project.data.glob("checkpoints/*")) == [] and (project.data / "worktrees" / run / "x.txt").exists()


# [worktree].


def test_a_copy_is_given_ignored_files_and_set_up_and_neither_is_merged(project):
    setup = "mkdir ignored && cp .env ignored/installed && echo touched >> old.txt"
    project.write({"wfc.toml": f'[worktree]\ncopy = [".env"]\nsetup = "{setup}"\n', ".env": "KEY=1\n"})
    project.completes(each(["a", "b"], "cp ignored/installed $ITEM && echo changed > .env"))
    assert project.status() == ["?? a", "?? b"] and project.read("b") == project.read(".env") == "KEY=1\n"
    assert not (project.top / "ignored").exists()


def test_a_failed_setup_says_why_and_is_tried_again(project):
    project.write({"wfc.toml": """[worktree]\nsetup = '[ -e "$HOME/ok" ] || { echo no registry >&2; exit 7; }'\n"""})
    run = project.run(each(["a"], "touch $ITEM"))
    [error] = [node.error for node in run.nodes if node.id == "do"]
    assert "`setup` under [worktree]" in error and error.endswith("exited with code 7: no registry")
    assert project.calls() == "" and project.copies() == []
    (project.scratch.home / "ok").touch()
    assert project.client.retry(run.id).status == "completed" and project.status() == ["?? a"]


def test_a_launch_says_when_copies_will_lack_their_packages(project):
    project.write({"node_modules/left-pad.js": "", ".git/info/exclude": "node_modules\n"})
    assert "git ignores node_modules" in project.notes(project.completes(each(["a"], "true")))
    project.write({"wfc.toml": '[worktree]\nsetup = "true"\n'})
    assert "git ignores" not in project.notes(project.completes(each(["a"], "true")))


def test_an_untrusted_workspaces_setup_never_runs(project):
    project.write({"wfc.toml": '[worktree]\nsetup = "touch $HOME/ran"\n'})
    with pytest.raises(wfc.Refusal) as refused:
        project.client.run(recipe(sh("a")), worktree=True, trust=False)
    assert refused.value.code == "untrusted" and not (project.scratch.home / "ran").exists()


@pytest.mark.parametrize("pattern", ["../secrets", "/etc/passwd"])
def test_a_pattern_that_leaves_the_workspace_is_refused_at_launch(project, pattern):
    project.write({"wfc.toml": f'[worktree]\ncopy = ["{pattern}"]\n'})
    with pytest.raises(wfc.Refusal, match="must stay inside the workspace"):
        project.run(each(["a"], "true"))


@pytest.mark.parametrize(("lack", "named"), [("git", "a git repository"), ("commit", "a commit"), ("on", "enabled")])
def test_isolate_is_refused_at_launch_where_no_copy_can_be_made(project, lack, named):
    if lack == "on":
        project.write({"wfc.toml": "[checkpoints]\nenabled = false\n"})
    else:
        shutil.rmtree(project.top / ".git")
    if lack == "commit":
        project.git("init", "-q")
    with pytest.raises(wfc.Refusal, match=named):
        project.run(isolated(sh("x"), sh("y")))
    assert project.client.runs() == []
