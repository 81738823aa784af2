"""`rerun` on real files. The simulation in tests/durability covers which steps it reuses."""

import json
from pathlib import Path

import pytest

import wfc
from tests.support.recipes import approval, for_each, parallel, recipe, repeat, sequence, step, stop_file, try_, watch
from tests.workspace.project import COMMIT, sh, writes

A, B, C = (writes(id, f"echo {id} > f.txt") for id in "abc")


def rerun(project, run, *nodes, **options):
    if nodes:
        project.recipe(*nodes)
    return project.client.rerun(run, **options)


def reused(run):
    return [node.id for node in run.nodes if node.reused]


def test_it_goes_on_from_the_first_changed_step_with_the_files_as_they_were(project):
    old = project.completes(A, B, C)
    before = project.client.view(old, history=True)
    project.recipe(A, sh("b", "cp f.txt seen.txt"), writes("c"))
    preview = project.client.preview_rerun(old)
    assert (preview.reused, preview.redone, preview.starts[0].reason) == (["a"], ["b", "c"], "its command changed")
    assert project.read("f.txt") == "c\n" and len(project.client.runs()) == 1

    new = rerun(project, old)

    assert reused(new) == ["a"] and project.calls() == "a b c b c"
    assert (project.read("seen.txt"), project.read("b.txt")) == ("a\n", None)
    assert project.client.view(old, history=True) == before
    assert set(project.changes(new.id)) == {"a.txt", "c.txt", "f.txt", "seen.txt"}


def test_a_rerun_stands_on_its_own_once_the_old_run_is_deleted(project):
    old = project.completes(A, B, C)
    second = rerun(project, old, start="c").id
    assert project.scratch.wfc("delete", old).returncode == 0
    third = rerun(project, second, start="b")
    assert reused(third) == ["a"] and project.calls() == "a b c c b c"
    project.client.undo(third.id)
    assert project.status() == []


def test_a_failed_steps_half_done_work_is_cleared_and_the_commands_say_how(project):
    failed = project.scratch.wfc("run", project.recipe(A, sh("b", "touch half; exit 1")))
    run = project.client.runs()[0].id
    assert f"wfc rerun {run}" in failed.stdout + failed.stderr
    project.recipe(A, B)
    assert (
        f"the recipe changed since the launch, and a retry goes on with the old. To use the new: wfc rerun {run}"
        in (project.scratch.wfc("retry", run).stderr)
    )
    done = project.scratch.wfc("rerun", run)
    assert done.returncode == 0 and f"Reuses 1 step of {run}: a." in done.stderr and project.read("half") is None


def test_reused_changes_are_put_back_after_an_undo(project):
    run = project.completes(writes("a", COMMIT), B)
    project.client.undo(run)
    rerun(project, run, start="b")
    assert project.calls() == "a b b" and project.subjects() == ["a", "first"]
    assert project.status() == [" M f.txt", "?? b.txt"]


def test_commits_that_are_redone_stay_on_their_branch(project):
    run = project.completes(writes("a", COMMIT), writes("b", COMMIT))
    new = rerun(project, run, writes("a", COMMIT), writes("c", COMMIT))
    assert project.git("branch", "--show-current") == f"wfc/{new.id}" and project.subjects() == ["c", "a", "first"]
    assert project.git("log", "--format=%s", "main").split() == ["b", "a", "first"]


def test_a_later_edit_is_refused_and_a_worktree_gets_round_it(project):
    run = project.completes(A, B)
    project.write({"b.txt": "mine\n"})
    before = project.files()
    with pytest.raises(wfc.Refusal, match=r"b\.txt.*--worktree"):
        rerun(project, run, start="b")
    new = rerun(project, run, start="b", worktree=True)
    assert [Path(new.workspace, name).read_text() for name in ("a.txt", "b.txt")] == ["a\n", "b\n"]
    assert project.files() == before and project.calls() == "a b b"


def test_inputs_and_flags_are_kept_unless_given_and_a_default_follows_the_recipe(project):
    def declare(default):
        inputs = {name: {"type": "integer", "default": default} for name in ("given", "left")}
        steps = (sh(name, f"echo $N > {name}", env={"N": f"{{{{{name}}}}}"}) for name in inputs)
        return project.recipe(*steps, inputs=inputs)

    run = project.client.run(declare(1), {"given": 1}, label="nightly").id
    declare(2)
    new = rerun(project, run)
    assert (project.read("given"), project.read("left"), reused(new), new.label) == ("1\n", "2\n", ["given"], "nightly")
    assert reused(rerun(project, new.id, inputs={"given": 3})) == [] and project.read("given") == "3\n"


def test_the_step_of_an_edited_function_goes_again(project):
    def first(turn):
        return "first"

    def mended(turn):
        return "mended"

    data = recipe(step("a", agent="kept"), step("b", agent="edited"))
    run = wfc.run(data, agents={"kept": first, "edited": first})
    with wfc.Client(agents={"kept": first, "edited": mended}) as client:
        new = client.rerun(run.id)
        assert reused(new) == ["a"] and new.nodes[1].output == "mended"
        assert reused(client.rerun(new.id, recipe(step("a", "other", agent="kept")))) == []


def test_the_scratch_folder_comes_along_under_its_new_name(project):
    env = {"DIR": "{{run.dir}}"}
    note, read = sh("note", 'echo kept > "$DIR/note"', env=env), sh("read", 'cp "$DIR/note" out.txt', env=env)
    new = rerun(project, project.completes(note, read), start="read")
    assert (new.status, reused(new), project.status()) == ("completed", ["note"], ["?? out.txt"])


def test_a_watch_and_a_handled_failure_are_reused_and_an_approval_is_asked_again(project):
    polled = json.dumps({"outcome": "new-activity", "cursor": 1, "payload": "news"})
    project.write({"ignored/poll": f"""echo poll >> "$CALLS"; echo '{polled}'"""})
    nodes = watch("w", "sh ignored/poll"), try_("t", sh("x", "exit 1"), handler=[A]), approval("ok")
    run = project.run(*nodes, B).id
    project.client.approve(run)
    assert rerun(project, run).status == "completed"
    assert rerun(project, run, *nodes, C).pauses[0].reason == "approval" and project.calls() == "poll x a b"


def test_branches_that_shared_a_folder_all_go_again(project):
    run = project.completes(A, parallel("p", "all", writes("x"), writes("y")))
    assert reused(rerun(project, run, A, parallel("p", "all", writes("x"), writes("y", "true")))) == ["a"]


def test_of_isolated_branches_only_the_changed_part_goes_again(project):
    def nodes(line):
        branches = sequence("s", writes("x"), sh("y", line)), writes("z")
        return parallel("p", "all", *branches) | {"isolate": True}

    new = rerun(project, project.completes(nodes("touch bad")), nodes("cp x.txt y.txt"))
    assert (new.status, reused(new)) == ("completed", ["x", "z"]) and project.copies() == []
    assert project.status() == ["?? x.txt", "?? y.txt", "?? z.txt"] and project.changes(new.id, "z") == {
        "z.txt": "added"
    }


@pytest.mark.parametrize(("start", "other"), ["xy", "yx"])
def test_from_one_isolated_branch_leaves_the_other(project, start, other):
    run = project.completes(parallel("p", "allSettled", writes("x"), writes("y")) | {"isolate": True})
    assert reused(rerun(project, run, start=start)) == [other]
    assert project.status() == ["?? x.txt", "?? y.txt"]


@pytest.mark.parametrize("isolate", [False, True])
def test_a_race_is_run_again_when_its_loser_is_edited(project, isolate):
    def race(line):
        held = sh("x", 'until [ ! -e "$HOME/hold" ]; do sleep 0.02; done')
        return parallel("p", "any", held, sh("y", line)) | {"isolate": isolate}

    run = project.completes(race("sleep 60"))
    Path.home().joinpath("hold").touch()
    new = rerun(project, run, race("touch won"))
    assert (new.status, reused(new), project.status()) == ("completed", [], ["?? won"])


def test_a_merge_that_followed_a_reused_one_at_once_is_taken_back(project):
    def nodes(name):
        slow = writes("x", 'until [ -e "$HOME/y" ]; do sleep 0.02; done; sleep 0.3')
        return parallel("p", "all", slow, sh("y", f'touch {name} "$HOME/y"')) | {"isolate": True}

    new = rerun(project, project.completes(nodes("bad")), nodes("good"))
    assert reused(new) == ["x"] and project.status() == ["?? good", "?? x.txt"]


def test_from_one_isolated_item_on(project):
    do = sh("do", "echo $ITEM >> f.txt", env={"ITEM": "{{item}}"})
    run = project.completes(for_each("each", ["a", "b", "c"], do, isolate=True))
    assert rerun(project, run, start="each#2").status == "completed"
    assert project.read("f.txt").split()[5:] == ["a", "b", "c"] and project.calls().count("do") == 5


def test_a_changed_stop_condition_is_judged_by_the_file_as_it_then_was(project):
    def loop(rounds):
        count = sh("count", """echo x >> new.txt; echo "{\\"n\\": $(grep -c x new.txt)}" > verdict.json""")
        return repeat("loop", count, times=5, stopCondition=stop_file(key="n", value=rounds))

    run = project.completes(loop(3))
    assert rerun(project, run, loop(2)).status == "completed"
    assert project.read("new.txt") == "x\n" * 2 and project.calls().count("count") == 3
    assert rerun(project, run, loop(4)).status == "completed"
    assert project.read("new.txt") == "x\n" * 4 and project.calls().count("count") == 4


def test_an_old_verdict_stays_stale_though_a_reused_step_changed_its_mode(project):
    def nodes(line):
        loop = repeat("loop", sh("idle", line), stopCondition=stop_file("verdict.json"))
        return sh("tidy", "chmod 600 verdict.json"), loop

    project.write({"verdict.json": '{"ok": true}'})
    run = project.run(*nodes("true"))
    new = rerun(project, run.id, *nodes("echo again"))
    assert [each.pauses[0].reason for each in (run, new)] == ["stale_file"] * 2 and reused(new) == ["tidy"]
