import json
from pathlib import Path

import pytest
import yaml

from wfc.lsp import navigation
from wfc.lsp.completion import complete
from wfc.lsp.symbols import sites_in
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES, is_recipe

HEAD = """\
name: demo
inputs: {task: prompt}
steps:
  - type: step
    id: plan
    agent: wf-planner
    prompt: "Plan {{task}}"
"""
TAIL = "  - {type: step, id: later, agent: wf-coder, prompt: Go}\n"
CODE = "  - type: step\n    id: code\n    agent: wf-coder\n"
REVIEW = """\
  - type: step
    id: review
    agent: wf-coder
    prompt: Review
    result: {verdict: {enum: [approved, changes]}}
"""


def offered(editor, text, name="demo.workflow.yaml"):
    return [each.label for each in complete(*editor.type(name, text))]


@pytest.mark.parametrize(
    "typed",
    [
        CODE + "    ‸\n",
        CODE + "    pro‸\n",
        CODE + "    pro‸: x\n",
        "  - {type: step, id: code, agent: wf-coder, ‸}\n",
        "  - {type: step, id: code, agent: wf-coder, pr‸\n",
        "  - {type: step, id: broken, prompt: [}\n" + CODE + "    ‸\n",
    ],
)
def test_the_keys_that_a_step_still_lacks(editor, typed):
    keys = offered(editor, HEAD + typed + TAIL)
    assert keys == ["prompt", "artifacts", "captureOutput", "completion", "modelId", "effortLevel"]
    assert {"when", "result", "promptFile"} < set(offered(editor, HEAD + typed + TAIL, "demo.wfc.yaml"))


@pytest.mark.parametrize(
    "typed, wanted",
    [
        ("‸", ["name", "description", "inputs", "modelId", "effortLevel", "steps"]),
        (HEAD + "  - ‸\n", ["type"]),
        (HEAD + "  - type: ‸\n", ["step", "watch", "sequence", "repeat", "parallel", "include"]),
        (HEAD + "  - {type: parallel, joinPolicy: a‸}\n", ["all", "allSettled", "any"]),
        (HEAD + "  - type: watch\n    handler: ‸\n", ["command", "github-pr"]),
        (HEAD + CODE + "    captureOutput: ‸\n", ["true", "false"]),
        (HEAD + CODE + "    completion:\n      ‸\n", ["containsText", "completionSignal", "fileCheck"]),
        (HEAD + CODE + "    prompt: Just some wo‸\n", []),
        (HEAD + "  # a comm‸\n", []),
    ],
)
def test_values_and_first_keys(editor, typed, wanted):
    assert sorted(offered(editor, typed)) == sorted(wanted)


def test_agents_include_the_projects_own_and_say_what_they_do(editor):
    editor.save(".kiro/agents/checker.md", "---\ndescription: Checks things\n---\nCheck.")
    found = complete(*editor.type("demo.workflow.yaml", HEAD + "  - type: step\n    agent: ch‸\n"))
    assert {each.label: each.detail for each in found}["checker"] == "Checks things (workspace agent)"
    assert "wf-coder" in [each.label for each in found]


@pytest.mark.parametrize(
    "prompt",
    ['"Do {{‸}}"', '"Do {{‸"', '"Do {{pl‸', "Do {{ plan.‸", "|\n      Don't.\n      Do {{‸ it\n", "{{‸}}", "'{{‸"],
)
def test_only_references_that_are_legal_there(editor, prompt):
    names = offered(editor, f"{HEAD}{CODE}    prompt: {prompt}\n{TAIL}")
    assert sorted(names) == ["plan.output", "previous.output", "task"]


def test_a_branch_is_not_offered_its_siblings(editor):
    branches = "  - type: parallel\n    id: both\n    joinPolicy: all\n    branches:\n    " + TAIL
    typed = "      - {type: step, id: b, agent: wf-coder, prompt: '{{‸}}'}\n"
    assert sorted(offered(editor, HEAD + branches + typed)) == ["plan.output", "task"]


@pytest.mark.parametrize(
    "typed, wanted",
    [
        ('{"type": "step", "id": "b", "prompt": "{{‸"}', "a.output"),
        ('{"type": "step", "id": "b", "prompt": "{{‸', "a.output"),
        ('{"type": "step", "‸"}', "agent"),
        ('{"type": "step", "ag‸\n "id": "b"}', "agent"),
        ('{"type": "step", ‸}', '"agent"'),
        ('{"type": "step", "agent": ‸}', '"wf-coder"'),
        ('{"type": "step", "agent": "‸"\n "id": "b"}', "wf-coder"),
        ('{"type": "step", "captureOutput": ‸}', "false"),
    ],
)
@pytest.mark.parametrize("rest", ["\n]}", ""])
def test_half_typed_json(editor, typed, wanted, rest):
    head = '{"name": "demo", "steps": [\n{"type": "step", "id": "a", "agent": "wf-coder", "prompt": "x"},\n'
    assert wanted in offered(editor, head + typed + rest, "demo.workflow.json")


def test_fields_enum_values_and_cases_of_a_result(editor):
    def after_review(typed):
        return offered(editor, HEAD + REVIEW + typed, "demo.wfc.yaml")

    assert {"review.result.verdict", "run.dir"} < set(after_review(CODE + "    when: not rev‸\n"))
    assert after_review(CODE + "    when: review.result.verdict == '‸'\n") == ["approved", "changes"]
    switch = "  - type: switch\n    id: s\n    on: review.result.verdict\n    cases:\n      approved: []\n      ‸\n"
    assert after_review(switch) == ["changes"]


def test_a_value_that_may_be_absent_says_so(editor):
    text = HEAD + REVIEW + "    when: task == 'x'\n" + CODE + "    prompt: '{{‸}}'\n"
    details = {each.label: each.detail for each in complete(*editor.type("demo.wfc.yaml", text))}
    assert "?? DEFAULT" in details["review.result.verdict"] and details["plan.output"] == "string"


def test_a_prompt_file_is_offered_what_its_step_may_read(editor):
    editor.save("demo.wfc.yaml", HEAD + CODE + "    promptFile: code.md\n" + TAIL)
    editor.save("code.md", "")
    names = offered(editor, "Do {{‸", "code.md")
    assert "plan.output" in names and "later.output" not in names
    assert offered(editor, HEAD + CODE + "    promptFile: ‸\n", "demo.wfc.yaml") == ["code.md"]


def test_a_scenario_is_offered_its_own_keys(editor):
    assert "status" in offered(editor, "recipe: demo\nexpect:\n  ‸\n", "demo.scenario.yaml")


EXAMPLES = [
    path
    for folder in (Path(__file__).parents[2] / "examples", BUNDLED_RECIPES)
    for path in sorted(folder.iterdir())
    if is_recipe(path.name)
]


@pytest.mark.parametrize("stride", [293, pytest.param(1, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_no_prefix_of_an_example_breaks_any_feature(editor, path, as_json, stride):
    name, text = path.name, path.read_text()
    if as_json:
        name, text = path.with_suffix(".json").name, json.dumps(yaml.safe_load(text), indent=1)
    for end in range(len(text) % stride, len(text) + 1, stride):
        documents, file, _ = editor.type(name, text[:end])
        assert all(each.file == str(file) for each in documents.diagnostics(file))
        assert all(each.span[0] <= end <= each.span[1] for each in complete(documents, file, end))
        assert all(site.span[0] <= end for site in sites_in(documents, file))
        navigation.hover(documents, file, max(end - 2, 0))
        navigation.definitions(documents, file, max(end - 2, 0))
