"""What is fuzzed. Each target takes any bytes, and raises nothing unless wfc is at fault."""

import json
import random

import yaml

from tests.fuzz.plans import plan_file
from tests.support.analysis import CONTEXT
from tests.support.random_recipes import random_recipe
from tests.support.recipes import recipe, repeat, step, stop_file, watch
from wfc_compiler.analysis.pipeline import analyse, analyse_data
from wfc_compiler.diagnostics import report
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan, load_plan
from wfc_compiler.syntax.source import Source
from wfc_compiler.syntax.templates import find_placeholders
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES

WORDS = [
    *("{{", "}}", ".output", "steps.", "previous", "artifacts.", " contains ", ".terminal", "$.", "..", "[0]", "task"),
    *("&a ", "*a", "<<: ", "!!", "? ", "|\n", ">-\n", "---\n", "\\ud800", "\\u0000", "1e999", "null", "true", "0x1"),
    *("\ufeff", "\r\n", "\u2028", "\x85", "\u201c", "x-wfc-ignore", "completion", "stopWhen", "idleTimeoutSec"),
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


def recipe_file(data):
    name = "r.workflow.json" if data[:1] == b"{" else "r.workflow.yaml"
    check(analyse(Source.decode(name, data, json.detect_encoding(data)), CONTEXT))


def recipe_seeds():
    for path in sorted(BUNDLED_RECIPES.glob("*.workflow.yaml")):
        yield path.read_bytes()
        yield json.dumps(yaml.safe_load(path.read_bytes())).encode()
    for seed in range(30):
        data = random_recipe(random.Random(seed))
        yield (json.dumps(data) if seed % 2 else yaml.safe_dump(data)).encode()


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
    "template": (template, lambda: [b"{{task}} {{ a.output }}{{previous.output}}", b"{{{artifacts.plan}}}/{{x}}"]),
    "stop_when": (stop_when, lambda: [b"{{steps.b.output}} contains DONE", b"w.terminal"]),
    "json_path": (json_path, lambda: [b"$", b"$.a.b", b"a.0"]),
    "plan": (plan_file, lambda: [random.Random(seed).randbytes(64) for seed in range(100)]),
}
