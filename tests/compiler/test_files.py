"""Includes and prompt files."""

import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.compiler.wfc_recipes import REVIEW, STRINGS, command, each, node
from tests.support.analysis import CONTEXT
from tests.support.recipes import parallel, recipe, repeat, step, watch
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse, analyse_data, analyse_revision, check_recipe
from wfc_compiler.diagnostics.report import render_text
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan, load_plan
from wfc_compiler.syntax.source import Source, read_source
from wfc_compiler.values.spelling import spell, spell_expression


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Writes files into a workspace, and analyses the first."""
    (workspace := tmp_path / "workspace").mkdir()
    monkeypatch.chdir(workspace)

    def compile_first(files, **context):
        for name, content in files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(
                content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()
            )
        first = next(iter(files))
        return analyse(read_source(workspace / first, first), replace(CONTEXT, roots=(str(workspace),), **context))

    return compile_first


def include(id, path="part.wfc.json", **inputs):
    return node("include", id, path=path, inputs=inputs)


def from_file(name):
    return node("step", "a", agent="scripted", promptFile=name)


def where(analysis):
    return [(found.code, found.file, found.excerpt[1]) for found in analysis.diagnostics]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_file_is_read_however_it_was_saved(compiled, encoding):
    main = recipe(from_file("../prompts/a.md"), inputs={"task": "prompt"})
    analysis = compiled({"flows/r.wfc.json": main, "prompts/a.md": "Dö\r\n{{task}}".encode(encoding)})
    assert analysis.require().children[0].prompt == ("Dö\n", ir.Input("task"))
    assert [path.name for path in analysis.files] == ["a.md"]


def test_a_prompt_files_mistakes_are_shown_in_it(compiled):
    main = recipe(step("b", when=False), from_file("p/a.md"))
    analysis = compiled({"r.wfc.json": main, "p/a.md": b"One\n  {{b.output}} {{b.output ?? 'x}}"})
    assert where(analysis) == [("may-be-absent", "p/a.md", "{{b.output}}"), ("bad-expression", "p/a.md", "'x")]
    assert "--> p/a.md:2:3" in (text := render_text(analysis.diagnostics)) and "::: r.wfc.json:" in text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.md", "there is no file"),
        ("pipe", "there is no file"),
        ("blank.md", "is empty"),
        (".", "there is no file"),
        ("latin.md", "not UTF-8 at line 2"),
        ("big.md", "larger than 5 MB"),
        ("../secret", "outside the workspace"),
        ("link", "outside the workspace"),
        ("a\0b", "not a path"),
    ],
)
def test_a_prompt_file_that_cannot_be_used(compiled, tmp_path, name, cause):
    (tmp_path / "secret").write_text("key")
    os.symlink(tmp_path / "secret", "link")
    os.mkfifo("pipe")
    Path("blank.md").write_text(" \n")
    main = recipe(from_file(name), inputs={"task": "prompt"})
    (found,) = compiled({"r.wfc.json": main, "latin.md": b"a\n\xe9t\xe9", "big.md": b"x" * (5 * 2**20 + 1)}).diagnostics
    assert found.code == "bad-prompt-file" and cause in found.message


def test_a_file_that_may_not_be_read_is_not_shown(compiled):
    main = recipe(from_file(".env"), include("i", ".env"))
    analysis = compiled({"r.wfc.json": main, ".env": b"KEY=secret"}, refuse_read=lambda path: "a rule denies it")
    assert [found.code for found in analysis.errors] == ["bad-prompt-file", "bad-include"]
    assert "secret" not in render_text(analysis.diagnostics)


PART = recipe(
    step("ask", "{{topic}}!", artifacts={"notes": "{{topic}}.md"}),
    repeat(
        "loop",
        watch("w", idleTimeoutSec=9),
        step("use", "{{artifacts.notes}} {{last.use.output ?? n}}"),
        stopWhen="w.terminal",
    ),
    node("include", "leaf", path="leaf.workflow.json", inputs={"text": "<{{topic}}>"}, when="n > 1"),
    inputs={"topic": "prompt", "n": {"type": "integer", "default": 2}},
    modelId="small",
)
LEAF = recipe(step("say", "{{text}} {{run.id}}"), inputs={"text": ""})
FILES = {"part.wfc.json": PART, "leaf.workflow.json": LEAF}


def test_an_include_is_its_recipe_under_a_prefix_with_its_inputs_filled_in(compiled):
    uses = step("z", "{{two/ask.output}} {{artifacts.one/notes}}")
    main = recipe(REVIEW, include("one", topic="on {{previous.output}}"), include("two", topic="x", n=5), uses)
    analysis = compiled({"r.wfc.json": main} | FILES)
    nodes = {each.id: each for each in ir.descendants(analysis.require())}
    assert analysis.diagnostics == ()
    assert {id: spell(each.prompt) for id, each in nodes.items() if "/" in id and isinstance(each, ir.Step)} == {
        "one/ask": "on {{review.output}}!",
        "one/use": "{{artifacts.one/notes}} {{last.one/use.output ?? 2}}",
        "one/leaf/say": "<on {{review.output}}> {{run.id}}",
        "two/ask": "x!",
        "two/use": "{{artifacts.two/notes}} {{last.two/use.output ?? 5}}",
        "two/leaf/say": "<x> {{run.id}}",
    }
    assert nodes["two/leaf/say"].prompt == ("<x> {{run.id}}",) and nodes["two/leaf/say"].model == "small"
    assert nodes["two/ask"].artifacts == {"two/notes": ("x.md",)} and nodes["two/loop"].until.terminal == "two/w"
    assert spell_expression(nodes["two/leaf"].when) == "5 > 1"


def test_a_plan_and_a_revision_need_none_of_the_files(compiled):
    whole = compiled(
        {"r.wfc.json": recipe(include("i", topic="x"), from_file("a.md")), "a.md": b"Go"} | FILES
    ).require()
    for name in os.listdir():
        os.remove(name)
    assert load_plan(dump_plan(make_plan(whole)), "plan").recipe == whole
    revision = Source.of("new.json", json.dumps({"steps": [step("z", "{{i/ask.output}}")]}))
    assert analyse_revision(whole, 2, revision).require().children[:2] == whole.children


@pytest.mark.parametrize(
    ("given", "marked"),
    [
        ({"files": "{{review.result.files}}"}, None),
        ({"files": ["a", "{{review.output}}"]}, None),
        ({"files": "{{review.result.notes}}"}, '"{{review.result.notes}}"'),
        ({"files": " {{review.result.files}}"}, '" {{review.result.files}}"'),
        ({"files": [1]}, "["),
        ({"file": []}, '"file"'),
        ({}, '"part.wfc.json"'),
    ],
)
def test_an_includes_inputs_are_typed(compiled, given, marked):
    part = recipe(each(command("c"), items="files"), inputs={"files": STRINGS})
    analysis = compiled({"r.wfc.json": recipe(REVIEW, include("i", **given)), "part.wfc.json": part})
    assert where(analysis) == ([("bad-include-input", "r.wfc.json", marked)] if marked else [])
    if not marked:
        check_recipe(analysis.recipe)


@pytest.mark.parametrize(
    ("nodes", "code"),
    [
        ([include("i", topic="x"), step("z", "{{i/leaf/say.output}}")], None),
        ([include("i", topic="x", n=1), step("z", "{{i/leaf/say.output}}")], "may-be-absent"),
        ([include("i", topic="{{i/ask.output}}")], "reference-before-producer"),
        ([include("i", topic="x"), step("i/ask")], "duplicate-id"),
        ([include("i", "prat.wfc.json"), step("z", "{{i/ask.output}}")], "bad-include"),
        ([include("i", "bundled://none")], "bad-include"),
        ([parallel("p", "all", include("i", "talk.wfc.json"))], "completion-in-parallel"),
    ],
)
def test_included_nodes_take_part_in_the_checks(compiled, nodes, code):
    talk = {"talk.wfc.json": recipe(step("a", completion={"containsText": "work"}))}
    assert [found.code for found in compiled({"r.wfc.json": recipe(*nodes)} | FILES | talk).errors] == [code] * bool(
        code
    )


def test_an_included_recipes_mistakes_are_shown_in_it_once(compiled):
    main = recipe(include("i", "lib/part.wfc.json"), include("j", "lib/part.wfc.json"))
    analysis = compiled({"r.wfc.json": main, "lib/part.wfc.json": recipe(step("a", "{{b.output}}"))})
    assert where(analysis)[2:] == [("unknown-producer", "lib/part.wfc.json", "{{b.output}}")]


def test_a_cycle_is_named(compiled):
    analysis = compiled({"r.wfc.json": recipe(include("i")), "part.wfc.json": recipe(include("j", "./r.wfc.json"))})
    assert "`r.wfc.json` includes `part.wfc.json` includes `r.wfc.json`" in analysis.errors[1].message


def test_a_kiro_recipe_includes_by_absolute_path_but_only_its_own_kind(compiled, tmp_path):
    (tmp_path / "leaf.workflow.json").write_text(json.dumps(LEAF))
    main = recipe(include("i", str(tmp_path / "leaf.workflow.json"), text="x"), step("z", "{{i/say.output}}"))
    assert compiled({"r.workflow.json": main}).diagnostics == ()
    assert [found.code for found in compiled({"r.workflow.json": recipe(include("i"))} | FILES).errors] == [
        "bad-include"
    ]


def test_data_has_its_files_in_the_workspace(compiled):
    compiled(FILES)
    context = replace(CONTEXT, roots=(os.getcwd(),))
    assert analyse_data(recipe(include("i", topic="x")), context, dialect="wfc").diagnostics == ()


@pytest.mark.parametrize(
    ("levels", "fan", "text", "cause"),
    [(9, 1, "{{t}}", "nested more than 8"), (7, 9, "{{t}}", "2,000 nodes"), (7, 1, "{{t}}" * 99, "5 MB")],
    ids=["depth", "nodes", "text"],
)
def test_includes_that_multiply_are_refused(compiled, levels, fan, text, cause):
    files = {
        f"{level}.wfc.json": recipe(
            *(include(f"i{n}", f"{level + 1}.wfc.json", t=text) for n in range(fan)), inputs={"t": ""}
        )
        for level in range(levels)
    }
    last = recipe(command("c", stdin="{{t}}"), inputs={"t": ""})
    assert cause in render_text(compiled(files | {f"{levels}.wfc.json": last}).errors)


def test_a_step_has_one_prompt(compiled):
    analysis = compiled({"r.wfc.json": recipe(from_file("a.md") | {"prompt": "Go"}), "a.md": b"Go"})
    assert where(analysis) == [("forbidden-key", "r.wfc.json", '"prompt"')]
