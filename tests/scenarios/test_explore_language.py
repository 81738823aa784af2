"""What the explorer makes of `.wfc` recipes. Every witness here is played."""

import json

import pytest

from tests.scenarios.small_recipes import loaded_plan
from tests.scenarios.test_explore_properties import assert_all_replay
from tests.support.recipes import (
    approval,
    command,
    for_each,
    parallel,
    recipe,
    repeat,
    sequence,
    step,
    stop_file,
    switch,
    try_,
    watch,
)
from wfc_runtime.testing.explore.explorer import Explorer

VERDICT = {"verdict": {"enum": ["approved", "changes"]}, "notes": "string"}
NAMES = {"names": {"type": "array", "items": "string"}}


def findings(topic, *nodes, **fields):
    plan = loaded_plan(recipe(*nodes, **fields), "wfc")
    assert_all_replay(plan)
    return [each.message for each in Explorer(plan).findings if each.topic == topic and not each.group]


def can_start(*nodes, **fields):
    plan = loaded_plan(recipe(*nodes, **fields), "wfc")
    assert_all_replay(plan)
    return {outcome.node for outcome in Explorer(plan).paths.reached if outcome.kind == "started"}


def rounds(name, **fields):
    tests = command(f"{name}-tests", onFailure="continue")
    review = step(f"{name}-review", result=VERDICT, when=f"{name}-tests.exitCode == 0")
    until = f'({name}-review.result.verdict ?? "changes") == "approved"'
    return repeat(name, step(f"{name}-code"), tests, review, until=until, **fields)


def overnight():
    each = for_each("each", "names", rounds("rounds"), onItemFailure="continue", isolate=True, maxItems=20)
    return recipe(try_("night", each, approval("ok"), command("push"), cleanup=[command("report")]), inputs=NAMES)


def test_the_report_leads_with_what_matters_and_groups_the_rest(cli, here):
    (here / "a.wfc.json").write_text(json.dumps(overnight()))
    assert (
        cli("explore", "a.wfc.json").stdout
        == """\
sample

What can run with no approval before it
    1-2  the commands `rounds-tests`, `report`
    3-4  the steps `rounds-code`, `rounds-review`

What a failure skips
         none

What can run after a loop that never met its condition
      5  `push` can run although repeat `rounds` never met its condition

References that can be left without a value
         none

Where it can wait for ever
         none

How it can end
      6  the run completes
      7  the run fails when forEach `each` has more items than its `maxItems`
      8  the run fails when approval `ok` is rejected
   9-10  the run fails when any of these fails: `push`, `report`

Where it can wait for a person
     11  approval `ok` waits for an answer
  12-13  any of these steps can ask a question: `rounds-code`, `rounds-review`
"""
    )
    assert cli("explore", "a.wfc.json", "--write-scenarios", "suite").exit_code == 0
    assert cli("test", "suite", "--fail-under", "100").exit_code == 0


@pytest.mark.parametrize(
    ("gate", "is_bypassed"),
    [
        (approval("ok"), False),
        (approval("ok", when='review.result.verdict == "changes"'), True),
        (approval("ok", when='review.result.verdict in ["approved", "changes"]'), False),
        (switch("s", "review.result.verdict", {"changes": [approval("ok")], "approved": []}), True),
        (try_("t", approval("ok"), handler=[step("shrug")]), True),
        (try_("t", approval("ok"), cleanup=[step("tidy")]), False),
        (parallel("p", "any", approval("ok"), step("timer")), True),
        (parallel("p", "all", approval("ok"), step("timer")), False),
        (for_each("each", "names", approval("ok")), True),
    ],
)
def test_a_push_that_can_get_round_its_approval(gate, is_bypassed):
    found = findings("unapproved", step("review", "{{names}}", result=VERDICT), gate, command("push"), inputs=NAMES)
    assert found == ["`push` can run with no approval, although it comes after `ok`"] * is_bypassed


def test_what_a_failure_skips():
    stop, report = command("stop"), command("report")
    assert findings("skipped", try_("t", step("a"), cleanup=[stop, report])) == [
        "the `finally` of `t` skips `report` when run `stop` fails"
    ]
    assert findings("skipped", try_("t", step("a"), cleanup=[stop | {"onFailure": "continue"}, report])) == []
    assert findings("skipped", try_("t", step("a"), cleanup=[try_("u", stop, cleanup=[report])])) == []
    assert findings("skipped", for_each("each", "names", step("a")), stop, inputs=NAMES) == [
        "one item that fails ends forEach `each`, and the other items are not done",
        "`stop` comes last and is in no `finally`, so an earlier failure skips it",
    ]


def test_a_failure_that_is_made_up_for_ends_no_run():
    race = parallel("race", "any", step("a"), step("b"))
    assert findings("ending", race, try_("t", approval("ok"), handler=[approval("sure")])) == [
        "the run completes",
        "the run fails when every branch of parallel `race` fails",
        "the run fails when approval `sure` is rejected",
    ]


@pytest.mark.parametrize(
    ("kind", "possible", "impossible"),
    [
        ({"enum": ["a", "b", "c"]}, 'X != "a" and X != "b"', 'not (X in ["a", "b"]) and X != "c"'),
        ("boolean", "not X", "X and not X"),
        ("integer", "X > 6 and X < 8", "X > 6 and X < 7"),
        ("number", "X > 6 and X < 7", "X > 7 and X < 6"),
        ("string", 'X contains "a" and X contains "b" and len(X) > 0', 'X == "a" and X == "b"'),
        ("string", "len(X) == 40", "len(X) < 0"),
        ({"type": "array", "items": "string"}, 'X contains "a" and "b" in X', 'X contains "a" and len(X) == 0'),
        ({"type": "object", "properties": {"n": "integer"}}, "X.n == -5", "X.n != X.n"),
    ],
)
def test_values_are_followed_from_inputs_and_results(kind, possible, impossible):
    tests = [
        step(f"{name}-{n}", when=test.replace("X", value))
        for n, value in enumerate(("given", "a.result.x"))
        for name, test in (("yes", possible), ("no", impossible))
    ]
    inputs = {"given": kind if isinstance(kind, dict) else {"type": kind}}
    assert can_start(step("a", result={"x": kind}), *tests, inputs=inputs) == {"a", "yes-0", "yes-1"}


@pytest.mark.slow
def test_items_counts_and_iterations_are_followed():
    plan = step(
        "plan", result={"jobs": {"type": "array", "items": {"type": "object", "properties": {"big": "boolean"}}}}
    )
    body = step("big", when="item.big"), step("fourth", when="each.iteration == 4")
    each = for_each("each", "plan.result.jobs", *body, onItemFailure="continue")
    both = step("both", when="each.completed == 2 and each.failed == 3")
    never = step("never", when="each.completed == 3 and each.failed == 3")
    again = for_each("again", "each.items", step("redo", when='old.status == "failed"'), name="old")
    late = repeat("loop", step("a"), step("ninth", when="loop.iteration == 9"), times=1000, at_cap="continue")
    assert can_start(plan, each, both, never) == {"plan", "big", "fourth", "both"}
    assert "redo" in can_start(for_each("each", ["x", "y"], step("a"), onItemFailure="continue"), again)
    assert can_start(late) == {"a", "ninth"}


def test_what_only_a_cancel_reaches_is_covered():
    assert "sorry" in can_start(try_("t", step("a"), cleanup=[step("sorry", when='t.status == "aborted"')]))


def test_a_handler_sees_what_a_later_branch_left():
    both = parallel("p", "all", step("a"), sequence("s", step("b", result={"ok": "boolean"})))
    assert "undo" in can_start(try_("t", both, handler=[step("undo", when="b.result.ok ?? false")]))


def test_a_step_does_not_wait_past_its_timeout_for_another_branch():
    nodes = parallel("p", "all", watch("w", idleTimeoutSec=9000), step("a", timeout=60), approval("ok", timeout=600))
    assert "the run fails when approval `ok` times out" in findings("ending", nodes)


def test_two_loops_may_be_ended_by_the_same_verdict_in_one_file():
    loops = (
        repeat(name, step(f"{name}-judge", "Write v.json"), step(f"{name}-tidy"), stopCondition=stop_file(path))
        for name, path in (("a", "{{run.dir}}/v.json"), ("b", "{{run.dir}}/v.json"))
    )
    assert "the run completes" in findings("ending", *loops)


def test_sixteen_verdicts_make_few_states():
    reviews = [step(f"r{n}", result={"ok": "boolean"}) for n in range(16)]
    ship = command("ship", when=" and ".join(f"r{n}.result.ok" for n in range(16)))
    explorer = Explorer(loaded_plan(recipe(parallel("p", "all", *reviews), ship), "wfc"))
    assert "ship" in explorer.paths.unapproved
    assert len(explorer.space) < 150


def stage(n):
    """Ten steps and commands."""
    checks = parallel(f"checks{n}", "all", *(step(f"check{n}-{m}", result={"ok": "boolean"}) for m in range(3)))
    mend = step(f"mend{n}", retries=1, when=" or ".join(f"not check{n}-{m}.result.ok" for m in range(3)))
    route = switch(f"route{n}", f"triage{n}.result.verdict", {"changes": [rounds(f"rounds{n}", times=5)]}, default=[])
    each = for_each(f"each{n}", "names", step(f"triage{n}", result=VERDICT), route, onItemFailure="continue")
    ship = command(f"ship{n}", when=f"each{n}.failed == 0")
    return try_(f"stage{n}", each, checks, mend, approval(f"ok{n}"), ship, cleanup=[command(f"tidy{n}")])


@pytest.mark.slow
def test_the_states_of_fifty_steps_grow_in_line_with_their_number():
    two, five = (Explorer(loaded_plan(recipe(*map(stage, range(n)), inputs=NAMES), "wfc")) for n in (2, 5))
    assert len(five.outcomes()) > 2 * len(two.outcomes())
    assert len(five.space) < 3.2 * len(two.space)
