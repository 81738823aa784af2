"""What is fuzzed. Each target takes any bytes, and raises nothing unless wfc is at fault."""

import json
import random

import yaml

from tests.compiler.wfc_recipes import analysis_of, each
from tests.fuzz.plans import plan_file
from tests.support.analysis import CONTEXT
from tests.support.random_recipes import random_recipe
from tests.support.recipes import recipe, repeat, step, stop_file, watch
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse, analyse_data
from wfc_compiler.analysis.rules import RULES
from wfc_compiler.diagnostics import report
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan, load_plan
from wfc_compiler.syntax.source import Source
from wfc_compiler.syntax.templates import find_placeholders
from wfc_compiler.values.evaluate import Absent, evaluate, render
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES

WORDS = [
    *("{{", "}}", ".output", "steps.", "previous", "artifacts.", " contains ", ".terminal", "$.", "..", "[0]", "task"),
    *("&a ", "*a", "<<: ", "!!", "? ", "|\n", ">-\n", "---\n", "\\ud800", "\\u0000", "1e999", "null", "true", "0x1"),
    *("\ufeff", "\r\n", "\u2028", "\x85", "\u201c", "x-wfc-ignore", "completion", "stopWhen", "idleTimeoutSec"),
    *(
        " ?? ",
        " and ",
        " or ",
        "not ",
        " in ",
        "len(",
        " == ",
        "last.",
        "review.result",
        "fix.output",
        "run.",
        ".items",
    ),
]


def check(analysis):
    """Diagnostics print in every format, and a valid recipe survives the trip through a plan file."""
    found = analysis.diagnostics
    assert (analysis.recipe is None) == bool(analysis.errors)
    report.render_text(found).encode()
    report.render_github(found).encode()
    json.dumps([report.json_document(found), report.sarif_document(found, [])])
    if analysis.recipe:
        plan = make_plan(analysis.recipe)
        assert load_plan(dump_plan(plan), "plan") == plan


def recipe_file(data, suffix="workflow"):
    name = f"r.{suffix}.json" if data[:1] == b"{" else f"r.{suffix}.yaml"
    check(analyse(Source.decode(name, data, json.detect_encoding(data)), CONTEXT))


def recipe_seeds():
    for path in sorted(BUNDLED_RECIPES.glob("*.workflow.yaml")):
        yield path.read_bytes()
        yield json.dumps(yaml.safe_load(path.read_bytes())).encode()
    for seed in range(30):
        data = random_recipe(random.Random(seed))
        yield (json.dumps(data) if seed % 2 else yaml.safe_dump(data)).encode()


def wfc_recipe_file(data):
    recipe_file(data, "wfc")


def wfc_recipe_seeds():
    yield from (rule.example.encode() for rule in RULES.values())
    yield from (rule.example.replace(*rule.fix).encode() for rule in RULES.values())


def expression(data):
    """Wherever an expression compiles, it can be evaluated."""
    text = data.decode(errors="replace")
    values = {"verdict": "changes", "notes": "", "files": ["a"]}
    known = {ir.NodeValue("review", "result"): values, ir.Output("review"): "", ir.Input("n"): 1}

    def lookup(reference):
        if isinstance(reference, ir.RunValue):
            return "text"
        if reference not in known:
            raise Absent
        return known[reference]

    for last in (
        step("z", when=text),
        each(step("z", "{{item}}"), items=text),
        step("z", "{{fix.output ?? " + text + "}}"),
    ):
        analysis = analysis_of(step("fix", when="n > 1"), last, inputs={"n": {"type": "integer"}})
        check(analysis)
        if analysis.recipe:
            node = analysis.recipe.children[-1]
            if isinstance(node, ir.ForEach):
                assert isinstance(evaluate(node.items, lookup), list)
            elif node.when:
                assert isinstance(evaluate(node.when, lookup), bool)
            else:
                render(node.prompt, lookup)


def expression_seeds():
    yield b"review.result.verdict in ['approved', \"changes\"] and not len(fix.output ?? '') >= 2.5e1 or false"
    yield b"[review.result.files, [], [run.id]]"
    yield b"(review.result.files contains 'a') == (n != -1)"


def check_last(node):
    before = step("a", artifacts={"plan": "plan.md"}), watch("w")
    check(analyse_data(recipe(*before, node, inputs={"task": "prompt"}), CONTEXT))


def template(data):
    text = data.decode(errors="replace")
    for found in find_placeholders(text):
        assert text[found.start : found.end].startswith("{{") and text[found.start : found.end].endswith("}}")
    check_last(step("b", text, artifacts={"out": text}))


def stop_when(data):
    check_last(repeat("loop", step("b"), stopWhen=data.decode(errors="replace")))


def json_path(data):
    check_last(repeat("loop", step("b"), stopCondition=stop_file(key=data.decode(errors="replace"))))


TARGETS = {
    "recipe": (recipe_file, recipe_seeds),
    "wfc_recipe": (wfc_recipe_file, wfc_recipe_seeds),
    "expression": (expression, expression_seeds),
    "template": (template, lambda: [b"{{task}} {{ a.output }}{{previous.output}}", b"{{{artifacts.plan}}}/{{x}}"]),
    "stop_when": (stop_when, lambda: [b"{{steps.b.output}} contains DONE", b"w.terminal"]),
    "json_path": (json_path, lambda: [b"$", b"$.a.b", b"a.0"]),
    "plan": (plan_file, lambda: [random.Random(seed).randbytes(64) for seed in range(100)]),
}
