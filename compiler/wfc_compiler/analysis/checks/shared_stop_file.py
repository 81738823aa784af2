import posixpath
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.values.evaluate import same_value
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "shared-stop-file",
    "warning",
    "wfc",
    "One loop stops on the verdict that an earlier loop stopped on.",
    "In Kiro the verdict that ended one loop ends the other too, after one round and with no review of its own. wfc "
    "pauses the run if the file has not been written again, and cannot tell whose verdict it is if it has. A loop with "
    "a cap of 1 only asserts a verdict, and is not reported.",
    example="""\
name: demo
steps:
  - type: repeat
    id: design
    maxIterations: 3
    onMaxIterations: pause
    stopCondition: {fileCheck: {path: verdict.json, jsonPath: ok, value: true}}
    steps: [{type: step, id: draft, agent: wf-planner, prompt: Design it. Write verdict.json.}]
  - type: repeat
    id: build
    maxIterations: 3
    onMaxIterations: pause
    stopCondition: {fileCheck: {jsonPath: ok, value: true, path: verdict.json}}
    steps: [{type: step, id: code, agent: wf-coder, prompt: Build it. Write built.json.}]
""",
    fix=("path: verdict.json}}", "path: built.json}}"),
)


def check(outline: Outline) -> Iterator[Finding]:
    seen: dict[tuple[str, tuple[str, ...]], list[tuple[Place, ir.FileCheck]]] = {}
    for place, loop in outline.each(ir.Repeat, included=True):
        if not loop.until or not (file := loop.until.file) or not file.path:
            continue
        others = seen.setdefault((posixpath.normpath(spell(file.path)), file.keys), [])
        for other, other_file in others:
            if _can_mislead(other, place) and any(same_value(a, b) for a in file.any_of for b in other_file.any_of):
                message = f"{place.name} and {other.name} stop on the same verdict in {quote(spell(file.path))}"
                related = other.span("stopCondition", "fileCheck", "path"), "also tested here"
                span = place.span("stopCondition", "fileCheck", "path")
                yield place.finding(RULE, span, message, "give each loop its own file", related)
                break
        others.append((place, file))


def _can_mislead(first: Place, second: Place) -> bool:
    """`first` is declared first. A loop that holds the other is tested after it."""
    if first.included and first.value is second.value:
        return False  # Their own recipe has reported it.
    if not first.happens_before(second) and not first.holds(second):
        return False  # Branches that drain one queue are meant to stop together.
    tested_last = (first if first.holds(second) else second).node
    return isinstance(tested_last, ir.Repeat) and tested_last.max_iterations > 1
