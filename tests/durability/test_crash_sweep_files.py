"""The crash sweep in a real repository: checkpoints, copies, merges and a rerun."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.recipes import for_each, recipe, repeat, step, stop_file
from tests.support.repositories import Repo
from tests.support.rig import Rig
from wfc_runtime.core.events import Resume
from wfc_runtime.messages import Finished
from wfc_runtime.service.recorder import LiveRecorder
from wfc_runtime.testing.scenarios.clock import run_virtually

pytestmark = pytest.mark.slow


def pipeline(last):
    """Each prompt is the name of a file to write, and then what to write in it."""
    review = repeat("rounds", step("review", "verdict.json {{item}}"), stopCondition=stop_file())
    each = for_each("each", ["x", "y"], step("code", "{{item}}.txt done"), review, isolate=True)
    return recipe(step("first", "first.txt one"), each, step("last", last))


class Writer:
    async def turn(self, turn, context):
        name, text = turn.text.split()
        Path(turn.folder, name).write_text(json.dumps({"ok": True}) if turn.node == "review" else text)
        await asyncio.sleep(1)
        return Finished(name, "success")


async def finish(rig):
    while (view := await rig.rest()).status != "completed":
        assert [pause.reason for pause in view.pauses] == ["interrupted"]
        await rig.send(Resume())


async def run_and_rerun(runs, folder, crashes_in_run, crashes_in_rerun):
    """The number of commits in each, and all that must not depend on a crash."""
    repo, outcomes = Repo(folder, {"README": "hello"}), []
    with Rig(runs, folder, Writer(), crashes_in_run, LiveRecorder) as old:
        await old.start(pipeline("wrong.txt two"), dialect="wfc")
        await finish(old)
        outcomes.append((repo.files(), runs.view(old.id).summary.changed_files))
    with Rig(runs, folder, Writer(), crashes_in_rerun, LiveRecorder) as new:
        preview = await new.rerun(old.id, pipeline("right.txt two"), "wfc")
        await finish(new)
        outcomes.append((repo.files(), runs.view(new.id).summary.changed_files, preview.reused))
    assert {turn.node for turn in new.turns} == {"last"} and len(repo.git("worktree", "list").splitlines()) == 1
    assert set(repo.files()) == {"README", "first.txt", "x.txt", "y.txt", "verdict.json", "right.txt"}
    return (old.commits, new.commits), outcomes


@pytest.mark.parametrize("when", ["before", pytest.param("after", marks=pytest.mark.sweep)])
def test_a_crash_at_any_commit_leaves_the_same_files(when, runs, tmp_path):
    (in_run, in_rerun), expected = run_virtually(run_and_rerun(runs, tmp_path / "calm", {}, {}))
    cases = [({number + 1: when}, {}) for number in range(in_run)]
    cases += [({}, {number + 1: when}) for number in range(in_rerun)]
    for number, crashes in enumerate(cases):
        assert run_virtually(run_and_rerun(runs, tmp_path / str(number), *crashes))[1] == expected, crashes
