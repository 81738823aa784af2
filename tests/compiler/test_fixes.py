import codecs
import json

import pytest
from typer.testing import CliRunner

from wfc.cli.app import app
from wfc_compiler.analysis.context import Context
from wfc_compiler.analysis.pipeline import analyse
from wfc_compiler.diagnostics.fixes import apply_fixes
from wfc_compiler.syntax.source import Source

BROKEN = """\
# 🎉 stopwhen, in a comment
name:  demo
inputs: {task: prompt}
steps:
  - type: Repeat
    id: loop
    maxIterations: "3"
    onMaxIterations: pause
    stopwhen: '{{Code.output}} contains DONE'   # kept
    steps:
      - type: step
        id: code
        agent: wf-codr
        promt: {{Task}}
        captureOutput: 'true'
"""
CHANGES = {
    "Repeat": "repeat",
    '"3"': "3",
    "stopwhen:": "stopWhen:",
    "Code.": "code.",
    "promt: {{Task}}": 'prompt: "{{task}}"',
    "'true'": "true",
}


def validate(folder, *arguments, **options):
    return CliRunner().invoke(app, ["validate", "--workspace", str(folder), *map(str, arguments)], **options)


def diagnostics(text, name="demo.workflow.yaml"):
    return analyse(Source.of(name, text), Context({"wf-coder": ""})).diagnostics


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "mark, encoding",
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_fix_makes_the_certain_changes_and_no_other(tmp_path, mark, encoding, newline):
    def saved(text):
        return mark + text.replace("\n", newline).encode(encoding)

    fixed = BROKEN
    for wrong, right in CHANGES.items():
        fixed = fixed.replace(wrong, right)
    real, link = tmp_path / "real", tmp_path / "demo.workflow.yaml"
    real.write_bytes(saved(BROKEN)), real.chmod(0o640), link.symlink_to(real)
    result = validate(tmp_path, "--fix", link)
    assert real.read_bytes() == saved(fixed) and real.stat().st_mode & 0o777 == 0o640 and link.is_symlink()
    assert result.exit_code == 0 and "unknown-agent" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["demo.workflow.yaml", "real"]


def test_fix_reaches_json_and_a_prompt_file_that_two_recipes_share(tmp_path):
    recipe = '{"name": "a", "inputs": {"task": "x"},\n "steps": [{"type": "step", "id": "a", "agent": "wf-coder", '
    for name in "ab":
        (tmp_path / f"{name}.wfc.json").write_text(recipe + '"promptFile": "p.md",},]}')
    (tmp_path / "p.md").write_text("Do {{TASK}}, all of {{TASK}}.\n")
    assert validate(tmp_path, "--fix", "--strict", tmp_path).exit_code == 0
    assert (tmp_path / "b.wfc.json").read_text() == recipe + '"promptFile": "p.md"}]}'
    assert (tmp_path / "p.md").read_text() == "Do {{task}}, all of {{task}}.\n"


@pytest.mark.parametrize(
    "fields",
    ["prompt: x, Prompt: y", "prompt: x, modelId: a, modelID: b", "prompt: '{{pln.output}}'", "prompt: x, model: a"],
)
def test_a_guess_is_never_certain(fields):
    steps = f"[{{type: step, id: plan, agent: wf-coder, prompt: x}}, {{type: step, id: b, agent: wf-coder, {fields}}}]"
    (found,) = diagnostics(f"name: a\nsteps: {steps}")
    assert not (found.fix and found.fix.certain)


def step(id, prompt="Go", agent="wf-coder"):
    return {"type": "step", "id": id, "agent": agent, "prompt": prompt}


@pytest.mark.parametrize(
    "prompt, agent, code, right",
    [
        ("Write {{setup.output}}/a.md and {{steps.setup.output}}/b.md", "wf-coder", "framed-output-in-path", None),
        ("{{setpu.output}} {{setpu.output}}", "wf-coder", "unknown-producer", "setup"),
        ("{{setup.outputs}}", "wf-coder", "undeclared-input", "setup.output"),
        ("Go", "wf-codr", "unknown-agent", "wf-coder"),
    ],
)
def test_one_cause_gives_one_diagnostic_whose_fix_covers_every_place(prompt, agent, code, right):
    text = json.dumps({"name": "a", "steps": [step("setup"), *(step(f"s{n}", prompt, agent) for n in range(6))]})
    (found,) = diagnostics(text, "a.workflow.json")
    assert found.code == code and len(found.related) == 3 and found.message.endswith(" times)")
    if right:
        assert {text for _, text in found.fix.edits} == {right}
        assert not diagnostics(apply_fixes(text.encode(), [found.fix]).decode(), "a.workflow.json")


@pytest.mark.parametrize("first", [[], [step("first")]])
def test_after_a_parallel_the_help_names_every_branch(first):
    branches = [step("a"), {"type": "sequence", "id": "both", "steps": [step("b"), step("c")]}, step("d")]
    fan = {"type": "parallel", "id": "fan", "joinPolicy": "all", "branches": branches}
    text = json.dumps({"name": "a", "steps": [*first, fan, step("last", "{{previous.output}}")]})
    (found,) = diagnostics(text, "a.workflow.json")
    assert found.help.endswith("`{{a.output}}`, `{{c.output}}`, `{{d.output}}`") and found.fix is None


def test_a_dash_reads_standard_input(tmp_path):
    text = "name: a\nsteps: [{type: run, id: a, command: make}]\n"
    result = validate(tmp_path, "-", "--json", input=text)
    assert [(each["file"], each["code"]) for each in json.loads(result.stdout)["diagnostics"]] == [
        ("<stdin>", "wfc-only")
    ]
    assert validate(tmp_path, "-", "--stdin-name", "a.wfc.yaml", input=text.encode("utf-16")).exit_code == 0
