"""Files as people save them, and where in them a diagnostic points."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.analysis import analysed, codes, reported
from tests.support.recipes import recipe, sequence, step
from tests.support.strategies import JSON_VALUES
from wfc_compiler.analysis.pipeline import analyse
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.syntax.source import MAX_BYTES, Source, read_source

DATA = recipe(step("é", "Café 中文 😀\nline two\n"), step("b", "Café 中文 😀\nline two\n"))
YAML = """\
---
name: sample # Ünïcode
steps:
  - &first
    type: step
    id: é
    agent: scripted
    prompt: |
      Café 中文 😀
      line two
  - <<: *first
    id:\tb
...
"""
HEAD = "name: 中😀\nsteps:\n  - type: step\n    id: a\n    agent: scripted\n    prompt: "


def parsed(text, name="d.yaml"):
    findings = []
    value = read_document(Source.of(name, text), findings)
    assert not findings
    return value.plain()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("suffix", "text"), [("yml", YAML), ("json", json.dumps(DATA, indent="\t", ensure_ascii=False))]
)
def test_however_a_file_is_saved_the_recipe_is_the_same(tmp_path, suffix, text, newline, encoding):
    path = tmp_path / f"r.workflow.{suffix}"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert analyse(read_source(path)).require() == analysed(DATA).require()


def test_another_encoding_is_named_where_it_shows(tmp_path):
    (tmp_path / "r.yaml").write_bytes("name: r\ndescription: café\n".encode("cp1252"))
    (found,) = analyse(read_source(tmp_path / "r.yaml")).diagnostics
    assert (found.line, found.column, found.help) == (2, 17, "save it as UTF-8")


def test_yaml_is_read_with_the_core_schema():
    text = "[on, no, 2027-01-02, 1:30, 1_000, 010, 0o17, 0x1F, 1e3, -.5, True, ~, '1', !!str 2, !!int '3', {1: a, b: }]"
    strings = ["on", "no", "2027-01-02", "1:30", "1_000"]
    assert parsed(text) == [*strings, 10, 15, 31, 1000.0, -0.5, True, None, "1", "2", 3, {"1": "a", "b": None}]


def test_earlier_merges_and_own_keys_win():
    assert parsed("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 0, <<: [*a, *b]}")[2] == {"x": 0, "y": 1, "z": 2}


@given(JSON_VALUES, st.booleans())
def test_json_reads_as_the_standard_library_does(data, escaped):
    text = json.dumps(data, ensure_ascii=escaped)
    assert json.dumps(parsed(text, "d.json"), ensure_ascii=escaped) == text


@pytest.mark.parametrize(
    ("prompt", "line", "column"),
    [
        ("Do {{x.output}}", 6, 16),
        ("Do this\n      and {{x.output}}", 7, 11),
        ("| # {{x.output}}\n      é\n\n        {{x.output}} and\n      more\n", 9, 9),
        ("&p >-\n      folded\n      text {{x.output}}\n\n", 8, 12),
        ("'it''s {{x.output}} isn''t'", 6, 20),
        ('"a\\n\\x20\\u00e9\\\n      \\ {{x.output}} \\t\\U0001F600\\\\n"', 7, 9),
    ],
)
def test_a_reference_is_marked_exactly_inside_yaml(prompt, line, column):
    (found,) = analysed(HEAD + prompt, name="r.yaml").diagnostics
    assert (found.line, found.column, found.end_column) == (line, column, column + len("{{x.output}}"))


@settings(max_examples=150)
@given(*[st.text("ab \t\n\"'\\é😀#:\u00a0", max_size=30)] * 2, st.sampled_from(["json", "|", ">", "'", '"', None]))
def test_a_reference_is_marked_exactly_whatever_surrounds_it(before, after, style):
    data = recipe(step("a", before + "{{x.output}}" + after))
    text = (
        json.dumps(data) if style == "json" else yaml.safe_dump(data, default_style=style, width=20, allow_unicode=True)
    )
    assert reported(text, name="r.json" if style == "json" else "r.yaml") == [("unknown-producer", "{{x.output}}")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.json", '{"name": "r", "steps": [], }', "trailing comma"),
        ("r.json", '{"name": "r", // why\n "steps": []}', "comments"),
        ("r.json", '{"name": "//r", /* " */ "steps": []}', "comments"),
        ("r.json", '{“name”: "r"}', "curly"),
        ("r.json", '{"name": "r”}', "curly"),
        ("r.json", "{'name': 'r'}", "single quotes"),
        ("r.json", '{name: "r"}', "no quotes"),
        ("r.json", '{"name": "r"\n "steps": []}', "comma is missing"),
        ("r.json", '{"name" "r"}', "colon is missing"),
        ("r.json", '{"name": "a\nb"}', "line break"),
        ("r.json", '{"name": "C:\\Users"}', "no such escape"),
        ("r.json", '{"name": True}', "another way"),
        ("r.json", '{\u00a0"name": "r"}', "non-breaking"),
        ("r.json", '```json\n{"name": "r"}\n```', "fence"),
        ("r.json", '{"name": "r", "steps": [', "ends before"),
        ("r.json", '{"name": "\\ud83d", "steps": []}', "surrogate"),
        ("r.json", '{"name": "r", "steps": [], "_": ' + "9" * 5000 + "}", "not finite"),
        ("r.json", " \n", "is empty"),
        ("r.yaml", "# nothing\n", "is empty"),
        ("r.yaml", "- a", "is a list"),
        ("r.yaml", "name: r\nsteps:\n\t- a", "tabs"),
        ("r.yaml", "name: r\nsteps: []\n---\nname: s", "second YAML document"),
        ("r.yaml", "name: r\nsteps: !include x", "tag"),
        ("r.yaml", "name:\u00a0r\nsteps: []", "non-breaking"),
        ("r.yaml", HEAD.replace("type: step", "type: 'step '") + "work", "cannot be `step `"),
        ("r.yaml", "name: é\x07", "control character"),
        ("r.yaml", HEAD + "{{task}} please", "unquoted `{{`"),
        ("r.yaml", HEAD + "*important*", "double quotes"),
        ("r.yaml", HEAD + "“Goal: work”", "curly"),
        ("r.yaml", HEAD.replace("type: step", "type: “step”") + "work", "curly"),
        ("r.yaml", HEAD.replace("type: step", "Type: Step") + "work", "capitals matter: write `type: step`"),
    ],
    ids=lambda text: ascii(text[-30:]),
)
def test_the_cause_is_named(name, text, cause):
    (error,) = analysed(text, name=name).errors
    assert cause in f"{error.message} {error.help}"


def test_the_parsers_warnings_can_be_silenced_on_a_node():
    text = HEAD + "“Hello”\n    x-wfc-ignore: smart-quotes\ndescription: “Hi”"
    assert reported(text, name="r.yaml") == [("smart-quotes", "“Hi”")]


def test_a_trailing_comma_hides_nothing():
    text = json.dumps(recipe(step("a"), step("a")))[:-1] + ", /* end */ }"
    assert codes(text) == ["duplicate-id", "json-syntax", "json-syntax"]


@pytest.mark.parametrize("name", ["r.json", "r.yaml"])
def test_each_limit_is_exact(name, monkeypatch):
    def refused(data):
        return "too-large" in codes(data, name=name)

    def nested(levels):
        return recipe(_data=json.loads("[" * (levels - 1) + "]" * (levels - 1)))

    nodes = [sequence(f"s{n}") for n in range(2001)]
    assert not refused(recipe(*nodes[:2000])) and refused(recipe(*nodes))
    assert not refused(nested(100)) and refused(nested(101))
    assert refused(recipe(_data="x" * MAX_BYTES))
    assert refused(recipe(*[1] * 10_001)) and refused(recipe(**{f"k{n}": 1 for n in range(10_001)}))
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    assert not refused(recipe(_data=[0] * 993)) and refused(recipe(_data=[0] * 994))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("_0: &a0 []\n" + "".join(f"_{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "1,000,000 values"),
        ("_0: &a0 []\n" + "".join(f"_{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "100 levels"),
        (f"_0: &a {'x' * 10_000}\n_1: [{'*a, ' * 1000}]", "5 MB"),
        (f"name: r\nsteps: [&a {{type: sequence, id: a, steps: []}}, {'*a, ' * 2000}]", "2,000 nodes"),
    ],
    ids=["values", "levels", "bytes", "nodes"],
)
def test_aliases_count_as_what_they_stand_for(text, limit):
    (found,) = analysed(text, name="r.yaml").diagnostics
    assert found.code == "too-large" and limit in found.message
