"""Each rule trips when it should and only then, once, at the right text."""

import re
from pathlib import Path

import pytest

from tests.compiler.field_tables import documented_records, field_table
from tests.support.analysis import CONTEXT, analysed, codes, reported
from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from wfc_compiler.analysis.pipeline import Context
from wfc_compiler.analysis.rules import RULES
from wfc_compiler.emit.reference import analyse_example, rule_reference

DOCS = Path(__file__).parents[2] / "docs"
A, B = step("a"), step("b")
SILENT_MAKER = step("b", artifacts={"f": "f"}, captureOutput=False)
NOT_OK = step("b", "Say OK or NOT OK")
DONE = {"containsText": "DONE"}


def poll(id="w", **more):
    return watch(id, **{"idleTimeoutSec": 60} | more)


def github(**config):
    return poll() | {"handler": "github-pr", "config": config}


def until(condition, *body, **more):
    key = "stopWhen" if isinstance(condition, str) else "stopCondition"
    return repeat("loop", *(body or [step("b", "Say DONE, and write verdict.json")]), **{key: condition}, **more)


def without(node, key):
    return {name: value for name, value in node.items() if name != key}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rules_example_trips_it_alone_and_its_fix_is_clean(rule):
    assert [found.code for found in analyse_example(rule, rule.example).diagnostics] == [rule.code]
    assert analyse_example(rule, rule.example.replace(*rule.fix)).diagnostics == ()
    assert re.fullmatch(r"[a-z]+(-[a-z]+)+", rule.code)


ONE_MISTAKE = [
    ("invalid-value", '"setp"', [B | {"type": "setp"}, step("c", "{{b.output}}")]),
    ("missing-field", '"type"', [{"type": "include", "id": "i"}, step("c", "{{i/a.output}}")]),
    ("wfc-only", '"run"', [{"type": "run", "id": "i", "command": "r"}, step("c", "{{i.output}}")]),
    ("wfc-only", '"result"', [step("b", result={"ok": "boolean"})]),
    ("wfc-only", '"isolate"', [parallel("p", "all", B) | {"isolate": True}]),
    ("unknown-key", '"retries"', [step("b", retries=2)]),
    ("missing-field", '"Type"', [without(B, "type") | {"Type": "Step"}, step("c", "{{previous.output}}")]),
    ("missing-field", '"ID"', [without(B, "id") | {"ID": "b"}, step("c", "{{b.output}}")]),
    ("missing-field", '"containstext"', [until({"containstext": "DONE"})]),
    ("missing-field", "{}", [until({})]),
    ("missing-field", "{}", [github()]),
    ("missing-field", '"path"', [until({"fileCheck": {"path": "verdict.json", "jsonPath": "ok"}})]),
    ("forbidden-key", '"input"', [without(B, "prompt") | {"input": "work"}]),
    ("forbidden-key", '"_why"', [until({"fileCheck": stop_file()["fileCheck"] | {"_why": 1}})]),
    ("forbidden-key", '"stopWhen"', [until(DONE, stopWhen="{{b.output}} contains DONE")]),
    ("wrong-type", "7", [step(7), step("c", "{{7.output}}")]),
    ("wrong-type", '"text"', ["text", step("c", "{{previous.output}}")]),
    ("wrong-type", "{", [sequence("s") | {"steps": B}, step("c", "{{b.output}}")]),
    ("wrong-type", "[", [step("b", artifacts=["f"]), step("c", "{{artifacts.f}}")]),
    ("wrong-type", "true", [until(DONE, times=True)]),
    ("wrong-type", '"3"', [until(DONE, times="3")]),
    ("wrong-type", '"60"', [poll(idleTimeoutSec="60")]),
    ("wrong-type", "1", [github(url="u", ignoreAuthors=[1])]),
    ("invalid-value", "2.5", [until(DONE, times=2.5)]),
    ("invalid-value", "1001", [until(DONE, times=1001)]),
    ("invalid-value", "29", [github(url="u", pollIntervalSec=29)]),
    ("invalid-value", "9", [poll(config={"pollIntervalSec": 9})]),
    ("invalid-value", "0", [poll(config={"commandTimeoutSec": 0})]),
    ("invalid-value", '""', [step("")]),
    ("invalid-value", "[]", [until(stop_file(value=[]))]),
    ("invalid-value", '"warning"', [until({"completionSignal": "warning"})]),
    ("unknown-key", '"idleTimeoutSec"', [watch("w", config={"idleTimeoutSec": 60})]),
    ("unknown-key", '"stopWhen"', [poll(stopWhen="w.terminal")]),
    ("bad-json-path", "*", [until(stop_file(key="a.*"))]),
    ("bad-json-path", "..", [until(stop_file(key="$..a"))]),
    ("bad-json-path", "$", [until(stop_file(key="a.$.b"))]),
    ("bad-json-path", "]", [until(stop_file(key="a]"))]),
    ("bad-stop-when", '"{{b.output}} contains "', [until("{{b.output}} contains ")]),
    ("bad-stop-when", '"{{b.output}} contains A\\nB"', [until("{{b.output}} contains A\nB")]),
    ("bad-stop-when", '"{{w.terminal}}"', [until("{{w.terminal}}", poll())]),
    ("duplicate-id", '"a"', [step("c", "{{a.output}}"), A]),
    ("reference-before-producer", "{{c.output}}", [step("c", "{{c.output}}")]),
    ("reference-before-producer", "{{b.output}}", [until(DONE, step("c", "{{b.output}} DONE"), B)]),
    ("reference-before-producer", "{{b.output}}", [parallel("p", "all", B, step("c", "{{b.output}}"))]),
    ("reference-before-producer", "{{b.output}}", [poll(config={"key": "{{b.output}}"}), B]),
    ("reference-before-producer", "{{b.output}}", [step("c", artifacts={"f": "{{b.output}}"}), B]),
    ("reference-before-producer", "{{c.output}}", [until("{{c.output}} contains X"), step("c")]),
    ("no-output", "{{s.output}}", [step("c", "{{s.output}}"), sequence("s", B)]),
    ("no-previous", "{{previous.output}}", [until("{{previous.output}} contains X")]),
    ("no-previous", "{{previous.output}}", [parallel("p", "all", B, step("c", "{{previous.output}}"))]),
    ("not-a-watch", '"nobody.terminal"', [until("nobody.terminal")]),
    ("path-outside-workspace", '"/etc/pr.json"', [github(prRef="/etc/pr.json")]),
    ("path-outside-workspace", '"../app2/verdict.json"', [until(stop_file("../app2/verdict.json"))]),
    ("loop-cannot-stop", '"DONE"', [until(DONE, step("b", "Say done")), step("c", "DONE")]),
    ("loop-cannot-stop", '"DONE"', [until(DONE, step("b", "Say DONE", captureOutput=False))]),
    ("loop-cannot-stop", '"error"', [until({"completionSignal": "error"})]),
    ("loop-cannot-stop", '"success"', [until({"completionSignal": "success"}, poll())]),
    ("loop-cannot-stop", '"w.terminal"', [until("w.terminal"), poll()]),
    ("loop-cannot-stop", '"{{a.output}} contains DONE"', [until("{{a.output}} contains DONE")]),
    ("loop-cannot-stop", '"x/y/v.json"', [until(stop_file("x/y/v.json"), step("b", "Write x/y/w.json"))]),
    ("marker-in-rejection", '"SAFE"', [until({"containsText": "SAFE"}, step("b", "Say SAFE or UNSAFE"))]),
    ("framed-output-in-path", "{{a.output}}", [step("b", "Open src/{{a.output}} now")]),
    ("undeclared-input", "{{a.outputs}}", [step("b", "{{a.outputs}}")]),
    ("undeclared-input", "{{artifact.f}}", [step("b", "{{artifact.f}}")]),
    ("undeclared-input", "{{b}}", [until("{{b}} contains DONE")]),
    ("unknown-agent", '"nobody"', [step("b", agent="nobody"), step("c", agent="nobody")]),
    ("unknown-agent", '"x"', [step("b", agent="x") | {"x-wfc-ignore": "unknown-agent"}, step("c", agent="x")]),
    ("undeclared-input", "{{a b}}", [until(stop_file("verdict.json/{{a b}}"), step("b", agent="program"))]),
    ("undeclared-input", "{{x}}", [until(stop_file("${{x}}/verdict.json"))]),
    ("quoted-marker", "{{x}}", [until("{{b.output}} contains {{x}}", step("b", agent="program"))]),
    ("marker-in-rejection", '"{{b.output}} contains OK"', [until("{{b.output}} contains OK", NOT_OK, step("c"))]),
    ("loop-cannot-stop", '"verdict.json"', [until(stop_file(), github(url="u"), B)]),
    ("loop-cannot-stop", '"!!"', [until({"containsText": "!!"})]),
    ("loop-cannot-stop", '"DONE"', [until(DONE, step("b", completion={"completionSignal": "success"}))]),
    ("no-idle-timeout", '"w"', [parallel("p", "any", watch("w"))]),
    ("no-idle-timeout", '"w"', [parallel("p", "all", watch("w"), B)]),
    ("reference-before-producer", "{{artifacts.f}}", [step("c", "{{artifacts.f}}"), SILENT_MAKER]),
    ("empty-container", "[]", [parallel("p", "all")]),
    ("template-in-command", "{{b.output}}", [poll(command="echo {{b.output}}")]),
    ("unknown-handler", '"mine"', [poll(command="echo {{a.output}}") | {"handler": "mine"}]),
    # What an error kept out of the tree is not missed a second time.
    ("missing-field", '"type"', [without(repeat("loop", B), "onMaxIterations")]),
    ("missing-field", '"pollIntervalSec"', [poll() | {"config": {"pollIntervalSec": 10}}]),
    ("wrong-type", "1", [until(stop_file(1))]),
    ("wrong-type", "1", [until({"containsText": 1, "x-wfc-ignore": []})]),
    ("wrong-type", '"3"', [until({"completionSignal": "success"}, "3")]),
    ("wrong-type", "7", [until("7.terminal", poll(7))]),
    ("wrong-type", "1", [until(DONE, step("b", 1))]),
    ("wrong-type", "1", [step("b", artifacts={"f": 1})]),
    ("empty-container", "[]", [until(DONE) | {"steps": []}]),
]


@pytest.mark.parametrize(("code", "marked", "nodes"), ONE_MISTAKE, ids=[f"{c} {m}" for c, m, _ in ONE_MISTAKE])
def test_one_mistake_gives_one_diagnostic(code, marked, nodes):
    assert reported(recipe(A, *nodes)) == [(code, marked)]


MAKES_F = [step(id, artifacts={"f": f"{id}.md"}) for id in "bc"]
ON_ERROR = {"completionSignal": "error"}
BY_PREVIOUS = {"f": "{{previous.output}}"}
CLEAN = {
    "foreign braces": [step("b", '${{ github.sha }} ${{ env }} {% if x %} {"a":{"b":1}} {{ user.name }} {{.Id}} {{')],
    "private keys": [step("b", **{"_note": 1, "$c": 2, "x-owner": 3})],
    "whole float": [until(DONE, times=3.0)],
    "dollar keys": [until(stop_file(key="$.$schema.$ref", value=None))],
    "path that comes back": [until(stop_file("../app/verdict.json"))],
    "a branch after the join": [parallel("p", "all", B, step("c")), step("d", "{{ steps.b.output }}")],
    "completion reads its step": [step("b", artifacts={"f": "f"}, completion=stop_file("{{artifacts.f}}"))],
    "one earlier producer": [MAKES_F[0], step("d", "{{artifacts.f}}"), MAKES_F[1]],
    "every racer produces it": [parallel("p", "any", *MAKES_F), step("d", "{{artifacts.f}}")],
    "reader in the same racer": [parallel("p", "any", sequence("s", B, step("c", "{{b.output}}")), watch("w"))],
    "same path in turn": [step(id, artifacts={"f": "f.md"}) for id in "bc"],
    "previous skips a silent step": [step("b", captureOutput=False), step("c", "{{previous.output}}.")],
    "a program may write it": [until(stop_file("other.json"), step("b", agent="program"))],
    "an artifact mentions it": [until(stop_file("o.json"), step("b", artifacts={"o": "o.json"}))],
    "an earlier step mentions it": [step("c", "Keep o.json current"), until(stop_file("o.json"))],
    "a script gets its folder": [until(stop_file("x/y/v.json"), step("b", 'Run work.py --root "x/y"'))],
    "the agent file mentions it": [until({"containsText": "as you are told"}, B)],
    "a choice of verdicts": [until({"containsText": "RESULT: GOOD"}, step("b", "End with RESULT: BAD or GOOD"))],
    "one field can match": [until({"containsText": "NEVER", "completionSignal": "success"})],
    "an outer loop runs the watch": [repeat("outer", until("w.terminal"), poll(), at_cap="continue")],
    "a program may say it": [until(DONE, step("b", agent="program"))],
    "a watch may say it": [until(DONE, poll())],
    "a watch may write it": [until(stop_file(), poll())],
    "a person may ask for it": [step("b", completion=DONE)],
    "another step offers the rejection": [until("{{c.output}} contains OK", NOT_OK, step("c"))],
    "a program's own prRef": [poll(config={"prRef": "/etc/pr.json"})],
    "a path that an output may bring back": [until(stop_file("../{{a.output}}/verdict.json"))],
    "an output is bare in a path": [step("b", artifacts={"f": "src/{{a.output}}.md"}), step("c", "{{artifacts.f}}/x")],
    "each branch has its own previous": [
        parallel("p", "all", *(sequence(id, step(f"{id}1"), step(f"{id}2", artifacts=BY_PREVIOUS)) for id in "st"))
    ],
    "a review that ends with its watch": [until("w.terminal", poll(), step("review"), at_cap="continue"), step("c")],
    "the next step knows the marker": [
        until("{{review.output}} contains LGTM", step("review", "Say LGTM"), at_cap="continue"),
        step("c", "Merge only if it says LGTM: {{review.output}}"),
    ],
    "a completion lets the signal through": [until(ON_ERROR, step("b", completion=ON_ERROR))],
    "an output names the file": [until(stop_file("{{a.output}}"), B)],
    "nothing follows the review": [until(DONE, step("review", "Say DONE"), at_cap="continue")],
    "branches with no paths": [parallel("p", "all", *(step(id, artifacts={id: ""}) for id in "bc"))],
    "continue after plain work": [until(DONE, at_cap="continue"), step("c")],
    "the next step knows the verdict": [
        until(stop_file(), step("review", "Write verdict.json"), at_cap="continue"),
        step("c", "Merge only if verdict.json says so"),
    ],
}


@pytest.mark.parametrize("nodes", CLEAN.values(), ids=CLEAN)
def test_stays_clean(nodes):
    assert reported(recipe(A, *nodes)) == []


ADVICE = [
    ("did you mean `{{a.output}}`?", [step("b", "{{a}}")]),
    ("did you mean `{{a.output}}`?", [step("b", "{{steps.a.result}}")]),
    ("did you mean `{{a.output}}`?", [step("b", "{{a.output.text}}")]),
    ("did you mean `{{x.y.output}}`?", [step("b", "{{x.y.outptu}}")]),
    ("did you mean `{{previous.output}}`?", [step("b", "{{previous}}")]),
    ("did you mean `{{previous.output}}`?", [step("b", "{{previous.result}}")]),
    ("did you mean `{{artifacts.f}}`?", [MAKES_F[0], step("d", "{{f}}")]),
    ("did you mean `{{artifacts.f}}`?", [MAKES_F[0], step("d", "{{b.artifacts.f}}")]),
    ("did you mean `{{task}}`?", [step("b", "{{inputs.task}}")]),
    ("did you mean `{{task}}`?", [step("b", "{{task.value}}")]),
    ("declare `other` under `inputs`", [step("b", "{{other}}")]),
    ("did you mean `$`?", [until(stop_file(key=""))]),
    ("from another branch of `p`", [parallel("p", "all", B, step("c", "{{b.output}}"))]),
    ("keep it in a file", [until(DONE, step("c", "{{b.output}} DONE"), B)]),
    ("reads its own `{{c.output}}`; it exists only once the step has ended", [step("c", "{{c.output}}")]),
    ("move `b` before `c`", [step("c", "{{b.output}}"), B]),
    ("cannot be used in a stop condition", [until("{{previous.output}} contains X")]),
    ("`c` is a branch of a parallel", [parallel("p", "all", step("c", "{{previous.output}}"))]),
    (
        "name the node, as in `{{a.output}}`",
        [sequence("r", step("b", captureOutput=False)), sequence("s", step("c", "{{previous.output}}"))],
    ),
    ("name a step or a watch", [sequence("s", SILENT_MAKER), step("c", "{{s.output}}")]),
    ("such as `b`", [sequence("s", B), step("c", "{{s.output}}")]),
    ("signals `error` fails", [until({"completionSignal": "error"})]),
    ("signals `need_input` waits", [until({"completionSignal": "need_input"})]),
    ("so it always fails; add a node, or remove it", [parallel("p", "any")]),
    ("has no branches, so it does nothing", [parallel("p", "all")]),
]


@pytest.mark.parametrize(("advice", "nodes"), ADVICE, ids=[advice for advice, _ in ADVICE])
def test_the_advice_fits_the_mistake(advice, nodes):
    (found,) = analysed(recipe(step("a", "{{task}}"), *nodes, inputs={"task": "prompt"})).diagnostics
    assert advice in f"{found.message}; {found.help}"


def test_the_first_node_has_no_other_to_be_pointed_to():
    assert "pass the text as an input" in analysed(recipe(step("a", "{{previous.output}}"))).errors[0].help


def test_an_artifact_of_a_silent_step_can_be_read():
    assert codes(recipe(SILENT_MAKER, step("c", "{{artifacts.f}}"))) == []


def test_a_path_with_a_nul_is_left_for_the_launch_to_refuse():
    assert codes(recipe(until(stop_file("/\0/verdict.json")))) == []


def test_an_input_in_a_malformed_stop_when_is_not_also_unused():
    assert codes(recipe(until("{{task}} == X"), inputs={"task": ""})) == ["bad-stop-when"]


def test_a_rejected_name_excuses_an_undeclared_input_only_if_the_inputs_were_rejected():
    assert codes(recipe(step("a", "{{task}}"), inputs=["task"])) == ["wrong-type"]
    assert codes(recipe(step("a", "{{task}}"), step("b", ["task"]), inputs={})) == ["undeclared-input", "wrong-type"]


def test_no_mistake_hides_another():
    data = recipe(
        step("a", "{{z.output}} {{nobody.output}}", captureOutput="yes"),
        {"type": "sequnce", "id": "s", "steps": [step("b", agent="context-gatherer")]},
        step("z"),
        step("z"),
        inputs={"spare": "string"},
    )
    assert codes(data) == [
        "reference-before-producer",
        "unknown-producer",
        "wrong-type",
        "invalid-value",
        "built-in-agent",
        "duplicate-id",
        "unused-input",
    ]


@pytest.mark.parametrize("node", [step("a", ["{{task}}"]), step("a", "{{inputs.task}}"), poll(command="x {{task}}")])
def test_an_input_whose_use_is_at_fault_is_not_also_unused(node):
    assert len(codes(recipe(node, inputs={"task": "prompt"}))) == 1


def test_warnings_are_silenced_on_a_node_and_beneath_it():
    ignore = {"x-wfc-ignore": ["undeclared-input", "unknown-key"]}
    quiet = sequence("s", step("a", "{{x}}", extra=1)) | ignore
    assert reported(recipe(quiet, step("b", "{{y}}"))) == [("undeclared-input", "{{y}}")]
    assert reported(recipe(quiet, step("b", "{{y}}")) | ignore) == []


def test_warnings_are_silenced_by_the_project_but_errors_never():
    context = Context(CONTEXT.agents, ignored=("undeclared-input", "duplicate-id"))
    assert codes(recipe(step("a", "{{x}}"), A), context=context) == ["duplicate-id"]
    assert codes(recipe(A, A | {"x-wfc-ignore": "duplicate-id"})) == ["duplicate-id", "unknown-code"]


def test_a_second_span_shows_the_producer():
    (found,) = analysed(recipe(step("a", "{{b.output}}"), B)).diagnostics
    assert [(label.excerpt[1], label.message) for label in found.related] == [('"b"', "produced here")]


def test_a_path_is_inside_if_its_link_is(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    data = recipe(until(stop_file(str(tmp_path / "link/verdict.json"))))
    assert codes(data, context=Context(roots=(str(tmp_path / "real"),))) == []
    assert codes(data, context=Context(roots=(str(tmp_path / "else"),))) == ["path-outside-workspace"]


def test_the_rule_reference_is_current():
    current = (DOCS / "rules.md").read_text(encoding="utf-8")
    assert current == rule_reference() + "\n", "run: wfc explain --markdown > docs/rules.md"


KIRO_TABLES = documented_records("kiro").keys() - {"type", "include"}


@pytest.mark.parametrize("name", documented_records("wfc"))
def test_the_field_tables_are_current(name):
    dialect, page = ("kiro", "recipes.md") if name in KIRO_TABLES else ("wfc", "language.md")
    table = field_table(documented_records(dialect)[name])
    assert f"\n\n{table}\n\n" in (DOCS / page).read_text(encoding="utf-8"), f"docs/{page} needs:\n{table}"


def test_each_new_key_on_kiros_nodes_is_in_the_docs():
    page = (DOCS / "language.md").read_text(encoding="utf-8")
    for name in KIRO_TABLES:
        for key in (key for key, field in documented_records("wfc")[name].fields.items() if field.wfc_only):
            assert f"| `{name}` | `{key}` |" in page or f"| Any | `{key}` |" in page


@pytest.mark.parametrize(("page", "suffix"), [("recipes.md", "workflow"), ("language.md", "wfc")])
def test_the_format_references_recipes_are_clean(page, suffix):
    examples = re.findall(r"```yaml\n(name:.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples and not any(codes(text, name=f"r.{suffix}.yaml", context=Context()) for text in examples)
