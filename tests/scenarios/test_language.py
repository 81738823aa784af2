"""Scenarios for what only `.wfc` recipes have."""

import pytest

from tests.scenarios.small_recipes import loaded_plan
from tests.support.recipes import (
    approval,
    command,
    for_each,
    parallel,
    recipe,
    repeat,
    step,
    stop_file,
    switch,
    try_,
    watch,
)
from wfc_compiler.syntax.source import Source
from wfc_runtime.testing.scenarios.scenario_file import ScenarioFile

REVIEW = step("review", result={"verdict": {"enum": ["approved", "changes"]}, "notes": "string"})
FIX = recipe(REVIEW, step("fix", "{{review.result.notes}}", when='review.result.verdict == "changes"'))
TESTS = recipe(command("tests", onFailure="continue"), step("mend", when="tests.exitCode == 3"))
TYPED = recipe(
    for_each("each", "names", step("a", "{{item}} {{depth}}"), step("b"), onItemFailure="continue", concurrency=2),
    inputs={"names": {"type": "array", "items": "string"}, "depth": {"type": "integer", "default": 3}},
)
ASK = recipe(approval("ok", "Ship?", choices=["now", "later"]), command("push", env={"WHEN": "{{ok.choice}}"}))
CLEAN = recipe(try_("t", step("a"), approval("ok"), cleanup=[command("clean", stdin="{{t.status}}")]))
XYZ = "inputs: {names: [x, y, z]}\n"

PASSING = {
    "a result decides": (
        FIX,
        "steps: {review: {result: {verdict: changes, notes: rename}}}\nexpect: {prompts: {fix: rename}}",
    ),
    "a result that is left out is plain, and a skipped node never starts": (
        FIX,
        "expect: {order: [review], nodes: {fix: skipped}, count: {fix: 0}, outcomes: {fix: skipped}}",
    ),
    "a poll may stand for days of silence": (
        recipe(watch("w", idleTimeoutSec=200_000), step("a")),
        "watches: {w: {outcome: idle, duration: 86400}}\nexpect: {status: completed, outcomes: {w: timeout}}",
    ),
    "no result": (FIX, "steps: {review: {result: null}}\nexpect: {errors: {review: no result}}"),
    "a switch": (
        recipe(REVIEW, switch("s", "review.result.verdict", {"approved": [step("a")]}, default=[step("b")])),
        "steps: {review: {result: {verdict: changes}}}\nexpect: {order: [review, b], outcomes: {s: default}}",
    ),
    "an exit code": (
        TESTS,
        "steps: {tests: {exit_code: 3}}\nexpect: {order: [tests, mend], outcomes: {tests: continued}}",
    ),
    "retries": (
        recipe(step("a", retries=2)),
        "steps: {a: [{signal: error}, ok]}\nexpect: {count: {a: 2}, outcomes: {a: retried}, never: {a: failed}}",
    ),
    "a timeout of its own": (
        recipe(command("a", timeout=5)),
        "steps: {a: {duration: 6}}\nexpect: {status: failed, errors: {a: timeout}}",
    ),
    "typed inputs and defaults": (TYPED, XYZ + "expect: {prompts: {a#3: z 3}, count: {a: 3, a#2: 1}}"),
    "one item fails": (
        TYPED,
        XYZ + "steps: {a: fine, a#2: {signal: error, message: boom}}\n"
        "expect: {nodes: {each#1: completed, each#2: failed, b#2: skipped}, errors: {a#2: boom}, "
        "outcomes: {each: [item_failed, completed]}}",
    ),
    "each item gets its own reply": (
        TYPED,
        XYZ + "steps: {a#1: &ask [{signal: need_input}, {signal: success}], a#2: *ask}\n"
        "replies: {a#2: two, a#1: one}\nexpect: {status: completed, prompts: {a#1: {contains: one, lacks: two}}}",
    ),
    "too many items": (TYPED, "inputs: {names: [a, b, c, d, e, f]}\nexpect: {order: [], outcomes: {each: too_many}}"),
    "nobody answers": (ASK, "expect: {reason: approval, order: [ok], prompts: {ok: Ship?}}"),
    "approved": (ASK, "approvals: {ok: {choice: later}}\nexpect: {status: completed, prompts: {push: WHEN=later}}"),
    "approved by a control": (ASK, "controls: [{do: approve, choice: now}]\nexpect: {status: completed}"),
    "rejected, retried and approved": (
        ASK,
        "approvals: {ok: [reject, {choice: now}]}\ncontrols: [{do: retry}]\nexpect: {order: [ok, ok, push]}",
    ),
    "answered too late": (
        recipe(approval("ok", timeout=60)),
        "approvals: {ok: {duration: 61}}\nexpect: {status: failed, outcomes: {ok: timeout}}",
    ),
    "an answer races a step": (
        recipe(parallel("race", "any", approval("ok"), step("a"))),
        "approvals: {ok: {duration: 5}}\nsteps: {a: {duration: 6}}\nexpect: {outcomes: {ok: won, a: cancelled}}",
    ),
    "a cancel goes into finally": (
        CLEAN,
        "controls: [{do: cancel, during: ok}]\nexpect: {status: aborted, prompts: {clean: aborted}}",
    ),
    "unless it is now": (CLEAN, "controls: [{do: cancel, during: a, now: true}]\nexpect: {order: [a]}"),
    "recovery": (
        recipe(try_("t", step("a"), handler=[step("mend")])),
        "steps: {a: {signal: error}}\nexpect: {status: completed, outcomes: {t: recovered}}",
    ),
    "the run's own folder": (
        recipe(repeat("loop", step("a"), stopCondition=stop_file("{{run.dir}}/v.json"))),
        "steps: {a#2: {writes: {'{{run.dir}}/v.json': {ok: true}}}}\nexpect: {status: completed, count: {a: 2}}",
    ),
}


@pytest.mark.parametrize("name", PASSING)
def test_what_a_scenario_can_script(check, name):
    result = check(*PASSING[name], name="a.wfc.json")
    assert result.status == "passed", result.explanation()


def test_an_items_status_is_its_own(check):
    result = check(TYPED, XYZ + "steps: {a#2: {signal: error}}\nexpect: {nodes: {each#2: completed}}", "a.wfc.json")
    assert [(each.expected, each.actual) for each in result.mismatches] == [("completed", "failed")]


@pytest.mark.parametrize(
    ("data", "scenario", "column", "said"),
    [
        (FIX, "steps: {review: {result: {verdcit: changes}}}", 27, "did you mean `verdict`?"),
        (FIX, "steps: {review: {result: {verdict: maybe}}}", 36, "must be `approved` or `changes`"),
        (FIX, "steps: {review: {result: [1]}}", 26, "must be an object"),
        (FIX, "steps: {fix: {result: {a: 1}}}", 23, "declares no `result`"),
        (FIX, "steps: {fix: {exit_code: 1}}", 26, "has no exit code"),
        (FIX, "steps: {fix#1: x}", 9, "names no iteration"),
        (TYPED, "inputs: {names: [x, 2]}", 17, "`names.1` must be text"),
        (TYPED, "steps: {a#0: x}", 9, "counting from 1"),
        (TYPED, "steps: {a@2: x}", 9, "cannot have a number"),
        (TYPED, "steps: {each: x}", 9, "name a node inside it"),
        (ASK, "steps: {ok: x}", 9, "scripted under `approvals`"),
        (ASK, "approvals: {ok: approve}", 17, "needs a choice"),
        (ASK, "approvals: {ok: {choice: latter}}", 26, "did you mean `later`?"),
        (ASK, "controls: [{do: reject, node: push}]", 31, "is a run, not an approval"),
        (ASK, "cases: {x: {expect: {never: {push: skipped}}}}", 36, "without a `when`"),
    ],
)
def test_a_mistake_gets_a_positioned_diagnostic(check, data, scenario, column, said):
    result = check(data, f"{scenario}\nexpect: {{status: completed}}", "a.wfc.json")
    assert [(diagnostic.line, diagnostic.column) for diagnostic in result.diagnostics] == [(2, column)]
    assert said in result.error


def test_a_rename_finds_the_id_in_a_numbered_name():
    text = """steps: {a#2: x}\nexpect: {count: {"b#1": 1}}\ninputs: {names: []}"""
    source = Source.of("a.scenario.yaml", text)
    file = ScenarioFile(source)
    file.scenarios(loaded_plan(TYPED, "wfc").recipe)
    spans = (source.inside(name, 0, len(name.data)) for kind, name in file.mentions if kind == "node")
    assert [text[start:end] for start, end in spans] == ["a", "b"]
