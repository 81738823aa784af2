"""What the compiler finds in `.wfc` recipes: each mistake once, at its text, and nothing in what is right."""

import random

import pytest

from tests.compiler.wfc_recipes import (
    APPROVED,
    CHANGES,
    STRINGS,
    analysis_of,
    attempt,
    by_verdict,
    command,
    each,
    found_in,
    node,
)
from tests.support.analysis import CONTEXT, analysed, codes
from tests.support.random_recipes import random_recipe
from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from wfc_compiler.analysis.pipeline import Context, check_recipe
from wfc_compiler.analysis.readable import readable_at
from wfc_compiler.machine.plan import Plan, decode_recipe, encode_plan

A, B = step("a"), step("b")
FIX = step("fix", when=CHANGES)
TESTS = command("tests", onFailure="continue", result={"count": "integer"})
OK = node("approval", "ok", message="Ship?", choices=["now", "later"])
POLL = watch("w", idleTimeoutSec=60)


def reads(text, **fields):
    return step("z", text, **fields)


def when(expression):
    return step("z", when=expression)


def loop(*steps, id="loop", **fields):
    return repeat(id, *steps, at_cap="continue", **fields)


def maker(id, **fields):
    return step(id, artifacts={"f": f"{id}.md"}, **fields)


ONE_MISTAKE = [
    ("bad-expression", "=", [when("review.output = 'x'")]),
    ("bad-expression", "{{review.output}}", [when("{{review.output}} == 'x'")]),
    ("bad-expression", "&&", [when("true && true")]),
    ("bad-expression", "and", [when("true and")]),
    ("bad-expression", "<", [when("1 < 2 < 3")]),
    ("bad-expression", "'open", [reads("{{review.output ?? 'open}}")]),
    ("bad-expression", "??", [reads("{{review.output ??}}")]),
    ("bad-expression", "{{review.output ??", [reads("{{review.output ?? '{}'}}")]),
    ("bad-type", "[]", [step("z", result={"f": {"enum": []}})]),
    ("bad-type", "1", [step("z", result={"f": {"enum": ["a", 1]}})]),
    ("bad-type", '"items"', [step("z", result={"f": {"type": "string", "items": "string"}})]),
    ("bad-type", "null", [step("z", result={"f": {"type": "string", "default": None}})]),
    ("invalid-value", '"int"', [step("y", result={"f": "int"}), reads("{{y.result.f}}")]),
    ("forbidden-key", '"until"', [loop(A, stopWhen="{{a.output}} contains work", until="true")]),
    ("missing-field", '"type"', [attempt(A)]),
    ("unknown-name", "approved", [when("review.result.verdict == approved")]),
    ("unknown-name", "reveiw.result.verdict", [when("reveiw.result.verdict == 'approved'")]),
    ("unknown-name", "review", [when("review")]),
    ("unknown-name", "none", [reads("{{review.output ?? none}}")]),
    ("unknown-producer", "nobody.output", [reads("{{nobody.output ?? ''}}")]),
    ("unknown-producer", "last.nobody.output", [loop(reads("{{last.nobody.output ?? ''}}"))]),
    ("undeclared-input", "{{reveiw.result.notes}}", [reads("{{reveiw.result.notes}}")]),
    ("unknown-field", "{{review.result.verdcit}}", [reads("{{review.result.verdcit}}")]),
    ("unknown-field", "{{review.outputs}}", [reads("{{review.outputs}}")]),
    ("unknown-field", "{{review.result.files.0}}", [reads("{{review.result.files.0}}")]),
    ("unknown-field", "{{a.result.x}}", [A, reads("{{a.result.x}}")]),
    ("unknown-field", "review.exitCode", [when("review.exitCode == 0")]),
    ("unknown-field", "{{run.name}}", [reads("{{run.name}}")]),
    ("unknown-field", "{{item.b}}", [each(reads("{{item.b}}"), items=[{"a": 1, "b": 2}, {"a": 3}])]),
    ("unknown-field", "{{ok.choice}}", [node("approval", "ok", message="Go?"), reads("{{ok.choice}}")]),
    ("no-output", "{{ok.output}}", [OK, reads("{{ok.output}}")]),
    ("type-mismatch", "review.result.notes", [when("review.result.notes")]),
    ("type-mismatch", "review.result.notes > 3", [when("review.result.notes > 3")]),
    ("type-mismatch", "review.result.files", [when("review.result.files > 3")]),
    ("type-mismatch", "review.result.files contains 1", [when("review.result.files contains 1")]),
    ("type-mismatch", "1", [when("1 in review.output")]),
    ("type-mismatch", "review.output", [when("not review.output")]),
    ("type-mismatch", "tests.exitCode", [TESTS, when("len(tests.exitCode) > 1")]),
    ("type-mismatch", "tests.result.count ?? 'x'", [TESTS, when("tests.result.count ?? 'x' == 1")]),
    ("type-mismatch", "review.result.verdict == true", [when("review.result.verdict == true")]),
    ("type-mismatch", "review.result.notes", [each(A, items="review.result.notes")]),
    ("type-mismatch", "review.result", [node("switch", "s", on="review.result", cases={"x": []})]),
    ("not-in-enum", "'aproved'", [when("'aproved' != review.result.verdict")]),
    ("not-in-enum", "'no'", [when("review.result.verdict not in ['changes', 'no']")]),
    ("not-in-enum", "'ok'", [FIX | {"result": {"v": {"enum": ["yes"]}}}, when("fix.result.v ?? 'none' == 'ok'")]),
    ("not-in-enum", '"chnages"', [by_verdict(approved=[], chnages=[], unsure=[])]),
    ("not-in-enum", '"01"', [TESTS, node("switch", "s", on="tests.exitCode", cases={"01": []}, default=[])]),
    ("missing-case", '"cases"', [by_verdict(approved=[A], changes=[])]),
    ("missing-case", '"cases"', [node("switch", "s", on=APPROVED, cases={"true": [A]})]),
    ("missing-case", '"cases"', [node("switch", "s", on="review.output", cases={"x": [A]})]),
    ("out-of-scope", "{{item}}", [each(A), reads("{{item}}")]),
    ("out-of-scope", "item", [each(A, items="[item]")]),
    ("out-of-scope", "a.output", [each(A), reads("{{a.output ?? ''}}")]),
    ("out-of-scope", "{{artifacts.f}}", [each(maker("a")), reads("{{artifacts.f}}")]),
    ("out-of-scope", '"w.terminal"', [loop(each(POLL), stopWhen="w.terminal")]),
    ("out-of-scope", "{{loop.iteration}}", [loop(A), reads("{{loop.iteration}}")]),
    ("out-of-scope", "loop.iteration", [loop(A, when="loop.iteration == 1")]),
    ("out-of-scope", "last.review.output", [loop(reads("{{last.review.output ?? ''}}"))]),
    ("out-of-scope", "last.z.output", [loop(each(reads("{{last.z.output ?? ''}}")))]),
    ("out-of-scope", "{{t.status}}", [attempt(reads("{{t.status}}"), finally_=[A])]),
    ("out-of-scope", "{{t.error}}", [attempt(A, onFailure=[]), reads("{{t.error}}")]),
    ("reference-before-producer", "{{each.failed}}", [each(reads("{{each.failed}}"))]),
    ("reference-before-producer", "z.output", [when("z.output == ''")]),
    ("reference-before-producer", "a.output", [by_verdict(approved=[A], default=[reads("{{a.output ?? ''}}")])]),
    ("reference-before-producer", "tests.exitCode", [parallel("p", "all", TESTS, when("tests.exitCode == 0"))]),
    ("no-previous", "{{previous.output}}", [by_verdict(approved=[A], default=[reads("{{previous.output}}")])]),
    ("bad-item-name", '"a b"', [each(A, as_="a b")]),
    ("bad-item-name", '"item"', [each(each(A, id="inner"))]),
    ("too-many-items", "5", [each(A, items="[1, 2, 3, 4, 5, 6]")]),
    ("bad-variable-name", '"A=B"', [command("z", env={"A=B": ""})]),
    ("template-in-command", "{{review.output}}", [command("z", command="echo {{review.output}}")]),
    ("template-in-command", "{{ tiket }}", [command("z", command="echo {{ tiket }}")]),
    ("loop-cannot-stop", f'"{APPROVED}"'.replace('"approved"', '\\"approved\\"'), [loop(A, until=APPROVED)]),
    ("framed-output-in-path", "{{item}}", [each(reads("Edit src/{{item}}"), items="review.result.files")]),
    (
        "shared-stop-file",
        '"./verdict.json"',
        [
            repeat("loop", step("a", "verdict.json"), stopCondition=stop_file()),
            loop(B, id="next", stopCondition=stop_file("./verdict.json")),
        ],
    ),
]


@pytest.mark.parametrize(("code", "marked", "nodes"), ONE_MISTAKE, ids=[f"{code} {at}" for code, at, _ in ONE_MISTAKE])
def test_one_mistake_gives_one_diagnostic(code, marked, nodes):
    assert found_in(*nodes) == [(code, marked)]


ABSENT = [
    ("so `fix` is skipped", [FIX, reads("{{fix.output}}")]),
    ("so `fix` is skipped", [FIX, reads("{{previous.output}}")]),
    ("so `fix` is skipped", [FIX, reads("{{fix.output}}", when='review.result.verdict != "approved"')]),
    ("so `fix` is skipped", [FIX, reads("{{fix.output}}", when=f"{CHANGES} or true")]),
    ("so `fix` is skipped", [FIX, when(f"fix.output == '' and {CHANGES}")]),
    ("so `fix` is skipped", [FIX, when(f"{CHANGES} or fix.output == ''")]),
    ("so `fix` is skipped", [FIX, reads("{{review.output ?? fix.output}}")]),
    ("so `fix` is skipped", [loop(FIX, stopWhen="{{fix.output}} contains work")]),
    ("so `s` is skipped", [sequence("s", A) | {"when": CHANGES}, reads("{{a.output}}")]),
    ("so `a` is skipped", [maker("a", when=False), reads("{{artifacts.f}}")]),
    # A watch can turn terminal between the two tests.
    ("so `a` is skipped", [step("a", when="w.terminal"), POLL, reads("{{a.output}}", when="w.terminal")]),
    ("takes the case `changes`", [by_verdict(approved=[A], changes=[], unsure=[]), reads("{{a.output}}")]),
    (
        "takes its default",
        [by_verdict(approved=[maker("a")], changes=[maker("b")], default=[]), reads("{{artifacts.f}}")],
    ),
    ("first iteration", [loop(reads("{{last.z.output}}"))]),
    ("`tests` fails", [TESTS, reads("{{tests.result.count}}", when="tests.exitCode == 0")]),
    ("`b` wins `p`", [parallel("p", "any", A, B), when("a.output == ''")]),
    ("`b` wins `p`", [parallel("p", "any", A, B), command("z", stdin="{{a.output}}")]),
    ("ends before `a` has completed", [attempt(A, finally_=[reads("{{a.output}}")])]),
    ("ends before `b` has completed", [attempt(A, onFailure=[B], finally_=[reads("{{b.output}}")])]),
    ("makes up for it", [attempt(A, onFailure=[]), reads("{{a.output}}")]),
    ("needs no `onFailure`", [attempt(A, onFailure=[B]), reads("{{b.output}}")]),
    ("ends with a question", [reads("x", result={"f": "string"}, completion=stop_file("{{z.result.f}}"))]),
]


@pytest.mark.parametrize(("path", "nodes"), ABSENT, ids=[path for path, _ in ABSENT])
def test_a_value_that_may_be_absent_is_shown_with_its_path(path, nodes):
    (found,) = analysis_of(*nodes).errors
    assert found.code == "may-be-absent" and path in found.message and path in found.related[0].message


RIGHT = [
    [maker("a", when=CHANGES), reads("{{artifacts.f ?? ''}} {{a.output ?? artifacts.f ?? previous.output ?? 1}}")],
    [FIX, reads("{{fix.output ?? 'none'}} {{previous.output ?? review.output}}")],
    [FIX, reads("{{fix.output}}", when=CHANGES)],
    [FIX, sequence("s", reads("{{fix.output}}")) | {"when": "'changes' == review.result.verdict and true"}],
    [FIX, reads("{{fix.output}}", when="review.result.verdict not in ['approved', 'unsure']")],
    [FIX, when(f"{CHANGES} and fix.output contains 'x'")],
    [FIX, when(f"not {CHANGES} or fix.output contains 'x'")],
    [FIX, by_verdict(changes=[reads("{{fix.output}}")], default=[])],
    [step("a", when=f"{CHANGES} or len(review.output) > 3"), reads("{{a.output}}", when="len(review.output) > 3")],
    [by_verdict(approved=[A], default=[]), reads("{{a.output}}", when=APPROVED)],
    [by_verdict(approved=[], default=[A]), by_verdict("s2", approved=[], default=[reads("{{a.output}}")])],
    [by_verdict(approved=[maker("a")], default=[maker("b")]), reads("{{artifacts.f}}")],
    [maker("a"), maker("b", when=CHANGES), reads("{{artifacts.f}}")],
    [step("a", when=True), reads("{{a.output}}")],
    [TESTS, reads("{{tests.output}} {{tests.exitCode}} {{tests.result.count ?? 'unknown'}}")],
    [attempt(A, finally_=[B]), reads("{{a.output}} {{b.output}}")],
    [attempt(A, finally_=[reads("{{a.output}} {{t.error}}", when="t.status == 'completed'")])],
    [attempt(maker("a"), onFailure=[maker("b")]), reads("{{artifacts.f}}")],
    [loop(reads("{{loop.iteration}} {{last.a.output ?? ''}}"), A, until="a.output == (last.a.output ?? '')")],
    [loop(A, until="loop.iteration >= 2 or w.terminal"), POLL],
    [loop(reads("{{last.each.failed ?? 0}}"), each(A))],
    [
        each(
            each(reads("{{row.name}} {{cell}} {{each.iteration}}"), id="in", items="row.cells", as_="cell"),
            items=[{"name": "a", "cells": [1, 2]}, {"name": "{{review.output}}", "cells": [1.5]}],
            as_="row",
        )
    ],
    [each(A), each(reads("{{done.item}}", when="done.status == 'failed'"), id="again", items="each.items", as_="done")],
    [FIX | {"result": {"more": STRINGS}}, each(reads("{{item}}"), items="fix.result.more ?? []")],
    [OK, node("switch", "s", on="ok.choice", cases={"now": [reads("{{ok.comment}}")], "later": []})],
    [reads("${{ review.sha }} {{ user.name ?? 'x' }} {{run.id}} {{run.dir}}/a {{steps.review.result.notes}}")],
    [command("z", command="docker inspect -f '{{range .Mounts}}{{.Name}}{{end}}' x")],
    [step("run"), step("last"), loop(reads("{{run.output}} {{last.output}}"))],
    [step("a.b c", result={"output": "integer"}), reads("{{a.b c.result.output ?? 0}} {{a.b c.output}}")],
    [when("not (not true) and (1 < 2.5 or ('a' in \"a'\\\"\\n\\d\") == false) and [1] != []")],
]


@pytest.mark.parametrize("nodes", RIGHT, ids=range(len(RIGHT)))
def test_what_is_right_gives_no_diagnostic_and_survives_storage(nodes):
    analysis = analysis_of(*nodes)
    assert analysis.diagnostics == ()
    stored = decode_recipe(encode_plan(Plan(analysis.recipe, {}, ())))
    assert stored == analysis.recipe
    check_recipe(stored)


def test_kiros_own_form_may_read_a_loser_with_only_a_warning():
    assert found_in(parallel("p", "any", A, B), reads("{{a.output}}")) == [("may-read-loser", "{{a.output}}")]


@pytest.mark.parametrize("seed", range(40))
def test_renaming_a_kiro_recipe_changes_nothing(seed):
    data = random_recipe(random.Random(seed))
    kiro, wfc = (analysed(data, name=f"r.{suffix}.json") for suffix in ("workflow", "wfc"))
    assert kiro.require().children == wfc.require().children
    assert [found.code for found in kiro.diagnostics] == [found.code for found in wfc.diagnostics]


def test_kiros_dialect_leaves_the_new_references_as_text():
    assert analysed(recipe(A, reads("{{run.id}}"))).require().children[1].prompt == ("{{run.id}}",)


@pytest.mark.parametrize(
    ("code", "within", "past"),
    [
        ("too-many-steps", *([step(f"s{n}") for n in range(count - 1)] for count in (500, 501))),
        ("bad-expression", *([when("not " * depth + "true")] for depth in (31, 32))),
        ("bad-expression", *([when(" or ".join([CHANGES] * count))] for count in (200, 201))),
        ("bad-expression", *([when(f"'{'x' * length}' == ''")] for length in (19_990, 20_000))),
        ("invalid-value", *([each(A, maxItems=count)] for count in (1000, 1001))),
    ],
    ids=range(5),
)
def test_limits(code, within, past):
    assert found_in(*within) == [] and [found for found, _ in found_in(*past)] == [code]


def test_nodes_nest_16_deep():
    nested = A
    for depth in range(15):
        nested = sequence(f"s{depth}", nested)
    assert found_in(nested) == [] and found_in(sequence("top", nested)) == [("too-deep", '"a"')]


@pytest.mark.parametrize(
    ("container", "warns"),
    [
        (parallel("p", "all", A, sequence("s", B)), True),
        (parallel("p", "all", A, B) | {"isolate": True}, False),
        (parallel("p", "all", sequence("s", A, B), step("c", agent="program")), False),
        (each(A, concurrency=2), True),
        (each(A, concurrency=2, isolate=True), False),
        (each(A), False),
    ],
)
def test_writers_that_share_a_folder(container, warns):
    context = Context(CONTEXT.agents, can_write=lambda agent: agent == "scripted")
    assert codes(recipe(container), name="r.wfc.json", context=context) == ["shared-folder"] * warns


def test_a_loop_that_only_asserts_may_share_a_stop_file():
    first = repeat("loop", step("a", "verdict.json"), stopCondition=stop_file())
    assert found_in(first, loop(B, id="assert", times=1, stopCondition=stop_file())) == []


def test_what_is_offered_at_a_node_is_what_the_checks_accept():
    def nodes(text):
        return FIX, TESTS, loop(maker("a"), each(B), attempt(OK, finally_=[reads(text)]), step("c")), POLL

    outline = analysis_of(*nodes(""), inputs={"n": {"type": "integer"}}).outline
    offered = {found.name: found for found in readable_at(outline, outline.named["z"][0], "prompt")}
    assert {"n", "t.status", "loop.iteration", "last.c.output", "each.items", "artifacts.f", "w.terminal"} <= {*offered}
    assert not {"c.output", "b.output", "item", "z.output", "previous.output"} & {*offered}
    assert offered["review.result.verdict"].type.enum == ("approved", "changes", "unsure")
    for name, found in offered.items():
        errors = analysis_of(*nodes("{{" + name + "}}"), inputs={"n": {"type": "integer"}}).errors
        assert [error.code for error in errors] == (["may-be-absent"] if found.absent_when else []), name


@pytest.mark.parametrize(("key", "meant"), [("if", "when"), ("whn", "when"), ("sandboxed", "sandbox")])
def test_a_command_never_runs_with_a_key_dropped(key, meant):
    (found,) = analysis_of(command("push", **{key: True, "x-note": "Ours"})).errors
    assert found.code == "forbidden-key" and f"`{meant}`" in found.help
