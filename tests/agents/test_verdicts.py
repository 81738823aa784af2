"""A step is told what ends its loop, and is sent back for a stop file that says nothing or a result that it forgot."""

import pytest

from tests.support.model_server import Mcp, Signal
from tests.support.real_agents import install_agent
from tests.support.recipes import recipe, repeat, step, stop_file
from wfc_compiler import ir
from wfc_runtime.core.events import CheckFile
from wfc_runtime.messages import Ending, Failed, StopFile
from wfc_runtime.workspace.stop_files import check_file

FENCED = '```json\n{"ok": true}\n```'
REVIEW = ir.ValueType("object", properties={"verdict": ir.ValueType("string", enum=("approved", "changes"))})


def run(scratch, *nodes, name="a.workflow.json"):
    return scratch.json("run", scratch.write(name, recipe(*nodes)))


def submit(**fields):
    return "tool", ("submit_result", fields)


@pytest.mark.parametrize(
    ("content", "wanted", "problem"),
    [
        (None, True, "does not exist"),
        ("", True, "is empty"),
        (FENCED, True, "is not JSON: it has a Markdown code fence, and must hold the JSON alone"),
        (
            "{ok: true}",
            True,
            "is not JSON: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)",
        ),
        ('{"OK": true}', True, "has no key `ok`; the keys there are `OK`"),
        ("true", True, "has no key `ok`"),
        ('{"ok": "true"}', True, 'has "true" at `ok`, which is not of the same JSON type as true'),
        ('{"ok": "approved"}', "APPROVED", 'has "approved" at `ok`, which is not spelled exactly as "APPROVED"'),
        ('{"ok": false}', True, None),
        ('{"ok": null}', True, None),
        ('{"ok": 2.5}', 0, None),
        ('{"ok": "CHANGES"}', "APPROVED", None),
        ('{"ok": "ticket 7"}', None, None),
    ],
)
def test_what_is_wrong_with_a_stop_file(tmp_path, content, wanted, problem):
    if content is not None:
        (tmp_path / "v.json").write_text(content)
    check = CheckFile(node="a", iterations=(), serial=1, path="v.json", keys=("ok",), any_of=(wanted,))
    verdict = check_file(check, [str(tmp_path.resolve())]).verdict

    assert (verdict.matched, verdict.problem) == (False, problem)


@pytest.mark.parametrize(
    "condition", [{"stopWhen": "{{review.output}} contains SHIP"}, {"stopCondition": {"containsText": "SHIP"}}]
)
def test_only_the_step_whose_output_is_read_is_told_the_marker(fake, scratch, condition):
    fake.script([("say", "Coded.")], [("say", "SHIP")])
    done = run(scratch, repeat("loop", step("code", agent="worker"), step("review", agent="worker"), **condition))

    coder, reviewer = fake.prompts()
    assert done["status"] == "completed" and done["id"] in coder
    assert "SHIP" not in coder
    assert 'contains "SHIP"' in reviewer and "not even to deny" in reviewer


@pytest.mark.slow
def test_a_verdict_is_mended_once_and_what_stays_wrong_is_reported(fake, scratch):
    write = [("file", ("verdict.json", FENCED)), ("say", "The review.")]
    fake.script(write, [("file", ("verdict.json", '{"ok": "true"}')), ("say", "Mended.")])
    review = step("review", "Write verdict.json.", "worker")
    done = run(scratch, repeat("loop", review, times=1, stopCondition=stop_file()))

    told, sent_back = fake.prompts()
    assert f"{scratch.root}/verdict.json has true at `ok`" in told and "code fence" in sent_back
    assert [node["output"] for node in done["nodes"] if node["id"] == "review"] == ["The review."]
    for command in ("status", "logs"):
        assert 'verdict.json has "true" at `ok`, which is not' in scratch.wfc(command, done["id"]).stdout


@pytest.mark.parametrize(
    ("prompt", "actions"),
    [
        ("Write v.json.", [("file", ("v.json", '{"ok": false}'))]),
        ("Read v.json.", []),
        ("Code it.", [("file", ("v.json", FENCED))]),
    ],
    ids=["a plain no", "left by another step", "written by another branch"],
)
def test_nobody_else_is_sent_back(fake, steps, scratch, prompt, actions):
    scratch.write("v.json", FENCED)
    fake.script([*actions, ("say", "Done.")])
    steps.turn(prompt, endings=(Ending("loop", file=StopFile(str(scratch.root / "v.json"), ("ok",), (True,))),))

    assert len(fake.prompts()) == 1


@pytest.mark.slow
def test_a_step_that_waits_on_its_completion_shows_it_and_its_last_words(fake, scratch):
    fake.script([("say", "Much preamble. " * 100 + "Red or blue?")])
    (pause,) = run(scratch, step("a", agent="worker", completion=stop_file()))["pauses"]

    condition = "it waits until the JSON file verdict.json has true at `ok`, but verdict.json does not exist"
    assert pause["message"].startswith(condition) and pause["message"].endswith("Red or blue?")


def test_a_step_fails_after_two_reminders(fake, steps):
    fake.script([("say", '{"verdict": "approved"}')], [submit(verdict="yes")], [("say", "Approved, as I said.")])
    result = steps.turn("Review.", result_type=REVIEW)

    assert isinstance(result, Failed) and "after 2 reminders" in result.message
    assert len(fake.prompts()) == 3


def test_a_wrong_result_withdraws_the_one_before_it(fake, steps):
    fake.script([submit(verdict="approved"), submit(verdict="no"), ("say", "No.")], [submit(verdict="changes")])
    result = steps.turn("Review.", result_type=REVIEW)

    assert (result.output, result.result) == ("No.", {"verdict": "changes"})


@pytest.mark.parametrize("severity", ["warning", "error"])
def test_a_question_or_a_failure_owes_no_result(fake, steps, severity):
    fake.script([("tool", ("send_message", {"severity": severity, "message": "Which branch?"}))])
    result = steps.turn("Review.", result_type=REVIEW)

    assert (result.output, result.result) == ("Which branch?", None)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["opencode", "claude", "gemini", pytest.param("codex", marks=pytest.mark.sweep)])
def test_a_real_agent_forgets_its_result_and_then_gives_a_wrong_one(backend, scratch, model):
    install_agent(scratch, backend, model)
    fields = {"verdict": {"enum": ["approved", "changes"]}, "objections": "string"}
    wrong, right = {"verdict": "LGTM", "objections": ""}, {"verdict": "changes", "objections": "No tests."}
    forgets = Signal("success"), "It needs tests."
    model.script("Review it", *forgets, Mcp("submit_result", wrong), Mcp("submit_result", right), "Handed in.")

    (node,) = run(scratch, step("review", "Review it.", "wf-code-reviewer", result=fields), name="a.wfc.json")["nodes"]

    assert (node["status"], node["output"], node["result"]) == ("completed", "It needs tests.", right)
    assert "objections" in model.requests[0].text and "have not handed in" in model.requests[2].text
    if backend != "gemini":  # It checks arguments against the schema itself, and gives its own reasons.
        assert "`result.verdict` must be `approved` or `changes`" in model.requests[3].text
