import asyncio

import pytest

from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from wfc_runtime.testing.scenarios import play
from wfc_runtime.testing.scenarios.clock import Stalled, run_virtually, virtual_time

TWO = recipe(step("a"), step("b", "after {{a.output}}"))
RACE = recipe(parallel("race", "any", step("a"), step("b")))
LOOP = recipe(repeat("loop", step("a"), at_cap="pause", stopCondition=stop_file()), step("b"))
WATCH = recipe(watch("w", idleTimeoutSec=3600), step("b", "{{w.output}}"))
ENDLESS = recipe(watch("w"))

# Each of these states what the engine does as its expectations.
PASSING = {
    "left out": (TWO, "expect: {status: completed, order: [a, b]}"),
    "durations decide a race": (
        RACE,
        "steps: {a: {duration: 9}, b: {duration: 8}}\nexpect: {nodes: {a: aborted}, outcomes: {b: won}}",
    ),
    "no signal is none": (
        recipe(repeat("loop", step("a"), stopCondition={"completionSignal": "success"})),
        "steps: {a: hello}\nexpect: {status: aborted, count: {a: 3, loop: 1}}",
    ),
    "times": (
        LOOP,
        "steps: {a: [{times: 2}, {writes: {verdict.json: {ok: true}}}]}\nexpect: {status: completed, count: {a: 3}}",
    ),
    "text is written as it is": (
        LOOP,
        """steps: {a: {writes: {verdict.json: '{"ok": true}'}}}\nexpect: {order: [a, b]}""",
    ),
    "stale": (LOOP, "files: {verdict.json: {ok: true}}\nexpect: {reason: stale_file}"),
    "stale accepted": (LOOP, "files: {verdict.json: {ok: true}}\naccept_stale_files: true\nexpect: {order: [a, b]}"),
    "written again": (
        LOOP,
        "files: &f {verdict.json: {ok: true}}\nsteps: {a: {writes: *f}}\nexpect: {order: [a, b]}",
    ),
    "extend and complete": (
        LOOP,
        "controls: [{do: resume, extend: 2, times: 2}, {do: resume, complete_loop: true}]\n"
        "expect: {status: completed, count: {a: 7}, outcomes: {loop: [cap, waived]}, never: {loop: met}}",
    ),
    "a crash is tried again": (TWO, "steps: {a: [{fault: crash, times: 3}, ok]}\nexpect: {order: [a, b]}"),
    "but not for ever": (TWO, "steps: {a: [{fault: crash, times: 4}, ok]}\nexpect: {errors: {a: crashed}}"),
    "provider": (TWO, "steps: {a: [{fault: provider}, ok]}\ncontrols: [{do: resume}]\nexpect: {status: completed}"),
    "timeout": (TWO, "steps: {a: {duration: 7201}}\nexpect: {reason: timeout}"),
    "permission": (TWO, "steps: {a: {asks: 'shell:ls'}}\nexpect: {reason: permission}"),
    "allowed": (TWO, "steps: {a: [{asks: 'shell:ls'}, ok]}\ncontrols: [{do: allow}]\nexpect: {status: completed}"),
    "budget": (TWO, "limits: {max_cost: 1}\nsteps: {a: {cost: 1.5}}\nexpect: {reason: budget, order: [a]}"),
    "budget raised": (
        TWO,
        "limits: {max_turns: 1}\ncontrols: [{do: resume, limits: {max_turns: 2}}]\nexpect: {status: completed}",
    ),
    "a reply does not wait for other branches": (
        RACE,
        "steps: {a: [{signal: need_input}, {signal: success}], b: {duration: 1}}\nreplies: {a: go}\n"
        "expect: {outcomes: {a: won}, count: {a: 1}}",
    ),
    "steering": (
        TWO,
        "controls: [{do: reply, text: also this, during: a}]\nexpect: {prompts: {a: {turn: 2, contains: also this}}}",
    ),
    "cancel during": (TWO, "controls: [{do: cancel, during: b}]\nexpect: {nodes: {a: completed, b: aborted}}"),
    "cancel at": (
        TWO,
        "steps: {a: {duration: 10}, b: {duration: 10}}\ncontrols: [{do: cancel, at: 15}]\n"
        "expect: {status: aborted, nodes: {a: completed, b: aborted}}",
    ),
    "a late control": (LOOP, "controls: [{do: cancel, at: 1e6}]\nexpect: {status: aborted, count: {a: 3}}"),
    "revise": (
        TWO,
        "steps: {c: new}\ncontrols:\n- {do: pause, during: a}\n"
        "- {do: revise, steps: [{type: step, id: c, agent: x, prompt: p}]}\n- {do: resume}\nexpect: {order: [a, c]}",
    ),
    "an hour of polls": (
        WATCH,
        "watches: {w: [{outcome: idle, times: 59}, {outcome: new-activity, payload: news}]}\n"
        "expect: {prompts: {b: news}}",
    ),
    "and one too many": (
        WATCH,
        "watches: {w: [{outcome: idle, times: 60}, new-activity]}\nexpect: {outcomes: {w: timeout}}",
    ),
    "idle for ever": (ENDLESS, "watches: {w: idle}\nexpect: {status: running}"),
    "until cancelled": (ENDLESS, "watches: {w: idle}\ncontrols: [{do: cancel}]\nexpect: {status: aborted}"),
    "or out of time": (ENDLESS, "watches: {w: idle}\nlimits: {max_time: 600}\nexpect: {reason: budget}"),
    "containers are counted": (
        recipe(repeat("loop", sequence("s", step("a")), at_cap="continue")),
        "expect: {count: {loop: 1, s: 3, a: 3}}",
    ),
}


@pytest.mark.parametrize("name", PASSING)
def test_what_a_scenario_can_script(check, name):
    result = check(*PASSING[name])
    assert result.status == "passed", result.explanation()


@pytest.mark.parametrize(
    ("scenario", "expected", "actual"),
    [
        ("expect: {status: failed}", "failed", "completed"),
        ("steps: {a: {signal: error, message: boom}}\nexpect: {status: completed}", "completed", "failed (`a`: boom)"),
        ("expect: {reason: budget}", "budget", "no pause"),
        ("expect: {order: [a]}", "a", "a, b"),
        ("expect: {order: []}", "nothing", "a, b"),
        ("expect: {count: {a: 0}}", "0", "1"),
        ("expect: {nodes: {b: skipped}}", "skipped", "completed"),
        ("expect: {errors: {a: x}}", "to contain 'x'", "no error"),
        ("expect: {outcomes: {a: waiting}}", "waiting", "completed, started"),
        ("expect: {never: {a: started}}", "never started", "completed, started"),
        ("expect: {prompts: {a: play}}", "to contain 'play'", "work"),
        ("expect: {prompts: {a: {lacks: work}}}", "to lack 'work'", "work"),
        ("expect: {prompts: {a: {turn: 2, lacks: x}}}", "to be sent", "turns taken: 1"),
    ],
)
def test_a_failure_shows_expected_against_actual_and_the_trace(check, scenario, expected, actual):
    result = check(TWO, scenario)
    assert [(mismatch.expected, mismatch.actual) for mismatch in result.mismatches] == [(expected, actual)]
    assert result.trace[0] == "0:00:00  a  running"


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("replies: {a: unasked}", "`a` never waited for the reply `unasked`"),
        ("controls: [{do: retry}]", "a control was refused: the run is completed"),
        ("controls: [{do: pause, during: b}, {do: cancel, during: a}]", "`cancel` was never sent"),
        ("controls: [{do: revise, during: a, steps: [{type: step}]}]", "revision.json is not valid"),
        ("files: {x: ''}\nsteps: {a: {writes: {x/y: ''}}}", "cannot write `x/y`"),
    ],
)
def test_a_script_that_cannot_be_followed_fails(check, script, problem):
    [mismatch] = check(TWO, f"{script}\nexpect: {{count: {{a: 1}}}}").mismatches
    assert problem in mismatch.actual


def test_a_scenario_is_stopped_at_its_limit(check, monkeypatch):
    monkeypatch.setattr(play, "MAX_WORK", 20)
    result = check(WATCH, "watches: {w: idle}\nexpect: {count: {w: 1}}")
    assert "stopped after 20 turns and polls" in result.explanation()


@pytest.mark.parametrize(
    ("scenario", "place", "said"),
    [
        ("steps: {aa: x}\nexpect: {status: completed}", (2, 9), "the recipe has no step `aa`"),
        ("steps: {w: x}\nexpect: {status: completed}", (2, 9), "`w` is a watch, not a step"),
        ("steps: {b: {ouput: x}}\nexpect: {status: completed}", (2, 13), "did you mean `output`?"),
        ("steps: {b: []}\nexpect: {status: completed}", (2, 12), "cannot be an empty list"),
        ("steps: {b: {signal: warning}}\nexpect: {status: completed}", (2, 21), "`need_input`"),
        ("steps: {b: {asks: ls}}\nexpect: {status: completed}", (2, 19), "names no capability"),
        ("steps: {b: {writes: {a/../../x: 1}}}\nexpect: {status: completed}", (2, 22), "inside the scratch"),
        ("files: {/x: 1}\nexpect: {status: completed}", (2, 9), "inside the scratch"),
        ("inputs: {x: y}\nexpect: {status: completed}", (2, 10), "the recipe has no input `x`"),
        ("controls: [{do: cancel, during: c}]\nexpect: {status: completed}", (2, 33), "no node `c`"),
        ("controls: [{do: cancel, extend: 1}]\nexpect: {status: completed}", (2, 25), "cannot have `extend`"),
        ("expect: {stauts: completed}", (2, 10), "did you mean `status`?"),
        ("expect: {order: [w, c]}", (2, 21), "no node `c`"),
        ("expect: {never: {b: cap}}", (2, 21), "`cap` is no outcome of a step"),
        ("steps: {b: x}", (1, 1), "expects nothing"),
        ("expect: {count: {}}", (1, 1), "expects nothing"),
        ("cases:\n  one: {expect: {status: failed}}\n  two: {steps: {b: x}}", (4, 9), "`two` expects nothing"),
    ],
)
def test_a_mistake_gets_a_positioned_diagnostic(check, scenario, place, said):
    result = check(WATCH, scenario)
    assert result.status == "invalid"
    assert [(diagnostic.line, diagnostic.column) for diagnostic in result.diagnostics] == [place]
    assert said in result.error


def test_every_input_needs_a_value(check):
    result = check(recipe(step("a", "{{task}}"), inputs={"task": "prompt"}), "expect: {status: completed}")
    assert "the input `task` has no value" in result.error


def test_no_program_starts_and_nothing_is_left(check, here, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(here))
    (here / "wfc.toml").write_text(f"[agents.scripted]\ncommand = 'touch {here}/ran'")
    touching = recipe(watch("w", f"touch {here}/ran"), step("a"))
    assert check(touching, "steps: {a: {writes: {x: y}}}\nexpect: {status: completed}").status == "passed"
    assert sorted(path.name for path in here.iterdir()) == ["a.scenario.yaml", "a.workflow.json", "wfc.toml"]


def test_the_virtual_clock_skips_years_and_reports_a_deadlock():
    async def sleep():
        await asyncio.sleep(1e8)
        await asyncio.sleep(1e-9)
        return virtual_time()

    assert run_virtually(sleep(), start=2e9) == 2.1e9
    with pytest.raises(Stalled):
        run_virtually(asyncio.Event().wait())
