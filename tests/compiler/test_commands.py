"""The compiler's commands, as a user or a CI job calls them."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from tests.support.scratch import TOOLS, need
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan_file import load_plan

FOLDER = ".kiro/workflows"
EARLY = """\
name: early
steps:
  - type: step
    id: fix
    agent: wf-coder
    prompt: |
      直す:\t{{plan.output}}
  - {type: step, id: plan, agent: wf-planner, prompt: Plan.}
"""


def coder(id, prompt="work"):
    return step(id, prompt, agent="wf-coder")


def files(folder="generated"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_text_marks_both_spans(wfc, scratch):
    done = wfc("validate", scratch.write("early.workflow.yaml", EARLY))
    assert (done.exit_code, done.stderr) == (1, "Checked 1 recipe: 1 error.\n")
    assert done.stdout.splitlines() == [
        "error[reference-before-producer]: `fix` reads `{{plan.output}}` before `plan` has run",
        " --> early.workflow.yaml:7:11",
        "  |",
        "7 |       直す:    {{plan.output}}",
        "  |                ^^^^^^^^^^^^^^^",
        "  |",
        "8 |   - {type: step, id: plan, agent: wf-planner, prompt: Plan.}",
        "  |                      ---- produced here",
        "  = help: move `plan` before `fix`",
        "",
    ]


def test_github_annotations_are_escaped(wfc, scratch):
    done = wfc("validate", "--format", "github", scratch.write("a,b%.workflow.yaml", EARLY))
    assert done.stdout == (
        "::error file=a%2Cb%25.workflow.yaml,line=7,endLine=7,title=reference-before-producer,col=11,endColumn=25::"
        "`fix` reads `{{plan.output}}` before `plan` has run%0Aline 8: produced here%0Ahelp: move `plan` before `fix`\n"
    )


def test_sarif_passes_its_official_schema(wfc, scratch):
    schema = json.loads(need(TOOLS / "sarif-schema.json", ".ci/install-sarif-schema").read_text(encoding="utf-8"))
    report = json.loads(wfc("validate", "--format", "sarif", scratch.write("é b.workflow.yaml", EARLY)).stdout)
    jsonschema.validate(report, schema)
    assert report["runs"][0]["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "%C3%A9%20b.workflow.yaml"},
        "region": {"startLine": 7, "startColumn": 11, "endLine": 7, "endColumn": 26},
    }


def test_a_recipes_text_cannot_act_on_the_terminal(wfc, scratch):
    text = json.dumps(recipe(step("a", agent="\x1b[2J\u202e", **{"\n::error::": "\x9b"})), ensure_ascii=False)
    for format in ("text", "github"):
        output = wfc("validate", "--format", format, scratch.write("r.json", text)).stdout
        assert "unknown-agent" in output and not re.search("[\x1b\x9b\u202e]|\n::error", output)


def test_strict_fails_on_warnings_but_not_on_notes(wfc, scratch):
    scratch.write(f"{FOLDER}/note.workflow.json", recipe(repeat("loop", coder("a"))))
    assert wfc("validate", "--strict").exit_code == 0
    scratch.write(f"{FOLDER}/warning.workflow.json", recipe(coder("a", "{{task}}")))
    assert (wfc("validate").exit_code, wfc("validate", "--strict").exit_code) == (0, 1)
    scratch.write("wfc.toml", '[checks]\nignore = ["undeclared-input", "unused-inputs"]')
    done = wfc("validate", "--strict")
    assert done.exit_code == 0 and "did you mean `unused-input`" in done.stderr


def test_validate_imports_nothing_heavy(scratch):
    scratch.write("wfc.toml", 'backend = "claude"')
    scratch.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = scratch.wfc("validate", scratch.write("r.workflow.json", recipe(coder("a"))))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "lark" in imported
    assert imported.isdisjoint({"sqlite3", "sqlalchemy", "sqlmodel", "jinja2", "rich", "transitions", "asyncio"})


def test_compile_reports_its_files_and_sessions(wfc, scratch):
    loop = repeat("loop", coder("a", "verdict.json"), coder("b"), stopCondition=stop_file())
    scratch.write(f"{FOLDER}/my-loop.workflow.json", recipe(loop))
    assert wfc("compile").stdout.endswith("generated/my_loop_machine.py (2 to 6 agent sessions)\n")
    assert files().keys() == {"my-loop.plan.json", "my_loop_machine.py"}
    assert json.loads(wfc("compile", "--json").stdout)["compiled"][0]["sessions"] == {"least": 2, "most": 6}


def test_check_shows_what_is_missing_changed_and_left_over(wfc, scratch):
    for name in "abc":
        scratch.write(f"{FOLDER}/{name}.workflow.json", recipe(coder("a")))
    assert wfc("compile", "--check").exit_code == 1 and not Path("generated").exists()
    wfc("compile")
    scratch.write("generated/c.plan.json", files()["c.plan.json"].replace(b"\n", b"\r\n"))
    assert wfc("compile", "--check").exit_code == 0
    scratch.write(f"{FOLDER}/a.workflow.json", recipe(coder("a", "rest")))
    Path(f"{FOLDER}/b.workflow.json").rename(f"{FOLDER}/d.workflow.json")
    before, done = files(), wfc("compile", "--check")
    assert done.exit_code == 1 and files() == before
    assert done.stdout.splitlines() == [
        "generated/a.plan.json: out of date",
        '    - "prompt": ["work"]}',
        '    + "prompt": ["rest"]}',
        "generated/d.plan.json: missing",
        "generated/d_machine.py: missing",
        "generated/b.plan.json: its recipe is gone",
        "generated/b_machine.py: its recipe is gone",
    ]
    assert wfc("compile", "--check", "c").exit_code == 0


def test_a_failed_compile_leaves_earlier_output_alone(wfc, scratch, monkeypatch):
    scratch.write(f"{FOLDER}/a.workflow.json", recipe(coder("a")))
    wfc("compile")
    before = files()
    scratch.write(f"{FOLDER}/a.workflow.json", recipe(coder("renamed")))
    scratch.write(f"{FOLDER}/b.workflow.yaml", EARLY)
    assert wfc("compile").exit_code == 1 and files() == before

    outcomes = iter([None, OSError(28, "No space left on device")])

    def fill_the_disk(_):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(Refusal, match="No space left"):
        wfc("compile", "a")
    assert files() == before


def test_recipes_that_would_overwrite_each_other_are_refused(wfc, scratch):
    with pytest.raises(Refusal, match="same file"):
        wfc("compile", *(scratch.write(f"{name}.workflow.json", recipe(coder("a"))) for name in ("a-b", "a_b")))


def test_recipes_lists_origins_and_inputs(wfc, scratch):
    scratch.write(f"{FOLDER}/mine.workflow.json", recipe(coder("a", "{{task}}"), inputs={"task": "prompt"}))
    scratch.write(f"{FOLDER}/early.workflow.yaml", EARLY)
    listed = {entry["name"]: entry for entry in json.loads(wfc("recipes", "--json").stdout)["recipes"]}
    assert (listed["mine"]["origin"], listed["mine"]["inputs"]) == ("project", {"task": "prompt"})
    assert re.search(r"early +project +- +not valid \(line 7\)", wfc("recipes").stdout)


def test_explain(wfc):
    assert "^^^" in wfc("explain", "duplicate-id").stdout
    assert "x-wfc-ignore: [unused-input]" in wfc("explain", "unused-input").stdout
    with pytest.raises(Refusal, match="did you mean `duplicate-id`"):
        wfc("explain", "duplicate-ids")


def test_schema_prints_one_that_accepts_a_recipe(wfc):
    validator = jsonschema.Draft7Validator(json.loads(wfc("schema").stdout))
    assert validator.is_valid(yaml.safe_load(EARLY)) and not validator.is_valid(recipe({"type": "step"}))


@pytest.mark.parametrize("format", ["mermaid", "dot"])
def test_graph(wfc, scratch, snapshot, format):
    race = parallel("race", "any", watch("w"), sequence("s", coder('<b>"x" \\N & `y`'), coder("end")))
    file = scratch.write("r.workflow.json", recipe(repeat("loop", race, stopWhen="w.terminal"), sequence("empty")))
    assert wfc("graph", file, "--format", format).stdout == snapshot


def test_graph_draws_every_edge_of_a_plan(wfc, scratch):
    wfc("compile", scratch.write("r.workflow.json", recipe(coder("a"), coder("b"))))
    edges = load_plan(Path("generated/r.plan.json").read_bytes(), "r").machines[0].edges
    drawn = wfc("graph", "generated/r.plan.json", "--machines", "--format", "dot").stdout
    names = dict(re.findall(r'(n\d+) \[label="([^"]*)", shape', drawn))
    arrows = {(names[source], names[dest]) for source, dest in re.findall(r"(n\d+) -> (n\d+)", drawn)}
    assert arrows == {(edge.source, edge.dest) for edge in edges} and ("a:after", "b:running") in arrows
    assert "a:running" not in wfc("graph", "generated/r.plan.json", "--node", "b", "--format", "dot").stdout


def test_the_pre_commit_hooks_run(wfc, scratch):
    file = scratch.write(f"{FOLDER}/early.workflow.yaml", EARLY)
    for hook in yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()):
        arguments = [file] if hook.get("pass_filenames", True) and re.search(hook["files"], file) else []
        assert wfc(*hook["entry"].split()[1:], *arguments).exit_code == 1
