"""Which steps wfc starts agents for, while the step `a` is working."""

import pytest

from tests.support.recipes import (
    approval,
    command,
    for_each,
    parallel,
    recipe,
    repeat,
    sequence,
    step,
    switch,
    try_,
    watch,
)
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import Done, Fork, Forked, Merge, Merged, Tick
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.lookahead import steps_after
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Checkpointing, RunState, Settings
from wfc_runtime.messages import Finished, Turn

a, b, c, d, program = (step(name, agent=name) for name in ("a", "b", "c", "d", "program"))
TWO = '["x", "y"]'


def guesses(*nodes):
    """For each time that `a` works: its folder, and the next steps."""
    plan = LoadedPlan(make_plan(analyse_data(recipe(*nodes), dialect="wfc").require()))
    run = Run(plan, Settings(("/work",), checkpoints=Checkpointing("", 1, "/copies")), RunState(clock=0))
    apply(run, Tick(), 0)
    found, waiting = [], []
    while waiting := waiting + run.take_changes().commands:
        match work := waiting.pop(0):
            case Fork():
                result = Forked(tuple(branch.copy for branch in work.branches))
            case Merge():
                result = Merged()
            case Turn():
                result = Finished("said")
            case _:
                break
        if work.node == "a":
            found.append((work.folder or "/work", steps_after(run, work, {"program"})))
        apply(run, Done(work.node, work.serial, result), 0)
    return found


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([a], [""]),
        ([sequence("s", a), sequence("t", b, c)], ["b"]),
        ([a, program, command("r"), b], ["b"]),
        ([a, watch("w"), b], [""]),
        ([a, approval("ok"), b], [""]),
        ([a, parallel("p", "all", b, c), d], ["bc"]),
        ([parallel("p", "all", a, b), c], ["c"]),
        ([repeat("r", b, a, times=2, at_cap="continue"), c], ["b", "c"]),
        ([repeat("r", b, a, times=2, stopWhen="{{a.output}} contains SHIP"), c], ["bc", "c"]),
        ([for_each("e", TWO, b, a), c], ["b", "c"]),
        ([a, for_each("e", TWO, b, c, concurrency=2), d], ["bb"]),
        ([a, b | {"when": 'a.output == "x"'}, c, d], ["bc"]),
        ([a, switch("s", "a.output", {"x": [b]}, default=[c]), d], ["bc"]),
        ([a, switch("s", "a.output", {"x": [b]}, default=[command("r")]), d], ["bd"]),
        ([try_("t", a, handler=[d], cleanup=[b]), c], ["b"]),
        ([a, try_("t", command("r"), cleanup=[b]), c], ["b"]),
        ([a, for_each("e", TWO, b, isolate=True), c], [""]),
        ([for_each("e", TWO, b, a, isolate=True), c], ["", "c"]),
    ],
)
def test_the_steps_that_may_follow(nodes, expected):
    assert ["".join(each.node for each in steps) for _, steps in guesses(*nodes)] == expected


def test_a_step_is_expected_in_its_own_copy_and_the_one_after_the_merge_in_the_workspace():
    (one, [after_one]), (two, [after_two]) = guesses(for_each("e", TWO, a, b, isolate=True, concurrency=2))
    ((copy, [after_merge]),) = guesses(parallel("p", "all", a, b) | {"isolate": True}, c)

    assert one != two and (after_one.folder, after_two.folder) == (one, two)
    assert copy.startswith("/copies/") and after_merge.folder == "/work"


def test_items_side_by_side_each_need_an_agent_but_share_the_one_after_them():
    (_, one), (_, two) = guesses(for_each("e", TWO, a, b, concurrency=2))
    (_, first), (_, last) = guesses(for_each("e", TWO, a, concurrency=2), b)

    assert one != two and first == last
