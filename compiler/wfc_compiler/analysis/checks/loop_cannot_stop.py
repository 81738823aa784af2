import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.analysis.scope import must_run_first
from wfc_compiler.diagnostics.rule import Finding, Rule, Span, quote
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "loop-cannot-stop",
    "warning",
    "wfc",
    "Nothing in the recipe can make a loop's stop condition match.",
    "The loop would spend every iteration and then hit its cap. It is reported when no prompt, artifact or agent file"
    " in or before the loop mentions the stop file or the marker, when no step can complete with the signal, when the"
    " watch runs only after the loop, or when the output that is tested never changes. A program or an unknown agent "
    "might write anything, so it gets the benefit of the doubt.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: checks.json, jsonPath: ok, value: true}
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build and set ok in result.json.}
""",
    fix=("result.json", "checks.json"),
)


Obstacle = tuple[Span, str, str]  # Where, why and what to do.


def check(outline: Outline) -> Iterator[Finding]:
    for place, key, condition in outline.conditions():
        if isinstance(place.node, ir.Repeat) and place.children and all(inner.fields for inner in place.walk()):
            obstacles = list(_Loop(outline, place, key).obstacles(condition))
            if obstacles and all(obstacles) and (first := obstacles[0]):  # One field that can match is enough.
                yield place.finding(RULE, first[0], f"{place.name} cannot stop: {first[1]}", first[2])


class _Loop:
    def __init__(self, outline: Outline, place: Place, key: str) -> None:
        self.outline, self.place, self.key = outline, place, key
        self.body = list(place.walk())

    def obstacles(self, condition: ir.Condition) -> Iterator[Obstacle | None]:
        if condition.file:
            yield self.file(condition.file.path)
        if condition.text:
            yield self.marker(condition.text, [p for p in self.body if ir.has_output(p.node)], "containsText")
        if condition.contains:
            yield self.contains(condition.contains)
        if condition.signal:
            yield self.signal(condition.signal)
        if condition.terminal:
            yield self.terminal(condition.terminal)
        if condition.expression:
            yield self.expression()

    @cached_property
    def earlier(self) -> list[Place]:
        """Every node that may run before the loop's last test. An outer loop brings all of its body round first."""
        outermost = next(above for above in self.place.lineage if isinstance(above.node, ir.Repeat | ir.ForEach))
        return [place for place in self.outline.all_places if not outermost.happens_before(place)]

    def is_opaque(self, place: Place) -> bool:
        if isinstance(place.node, ir.Step):
            return not self.outline.instructions(place.node) or not place.node.prompt
        return isinstance(place.node, ir.Watch | ir.RunNode)

    def told(self) -> Iterator[str]:
        """All that the steps in and before the loop are told. The body comes first, since it mostly has the answer."""
        yield from self.texts(self.body)
        yield from self.texts(self.earlier)
        yield self.outline.rejected

    def texts(self, places: list[Place]) -> Iterator[str]:
        for step in (place.node for place in places if isinstance(place.node, ir.Step)):
            yield from (spell(step.prompt), self.outline.instructions(step), *map(spell, step.artifacts.values()))

    def mentions(self, word: str) -> bool:
        return any(word in text for text in self.told())

    def file(self, path: ir.Template) -> Obstacle | None:
        if not path or not all(isinstance(part, str | ir.Input) for part in path):
            return None  # An earlier node chose the path, and so knows of it.
        writers = [p for p in self.earlier if not (isinstance(p.node, ir.Watch) and p.node.handler == "github-pr")]
        folder, name = posixpath.split(spell(path).replace("\\", "/"))
        if any(map(self.is_opaque, writers)) or self.mentions(name):
            return None
        # A script that is handed the folder may keep the file there.
        handed = re.compile(re.escape(folder[-200:]) + r"/?(?![\w/.{-])")
        if "/" in folder and any(map(handed.search, self.told())):
            return None
        span, help = (
            self.place.span(self.key, "fileCheck", "path"),
            "tell a step to write that file, and what to put in it",
        )
        return span, f"nothing in or before it mentions {quote(name)}", help

    def marker(self, text: str, speakers: list[Place], *keys: str) -> Obstacle | None:
        span = self.place.span(self.key, *keys)
        if not speakers:
            return span, "no node in its body has output", "turn `captureOutput` on for the step that gives the verdict"
        # Word by word, since a prompt may offer "VERDICT: PASS or FAIL".
        words = re.findall(r"\w+", text)[:10] or [text]
        if any(map(self.is_opaque, speakers)) or all(map(self.mentions, words)):
            return None
        help = "tell the last step to answer with exactly that text; capitals matter"
        return span, f"nothing in or before it mentions {quote(text)}", help

    def contains(self, contains: ir.Contains) -> Obstacle | None:
        if not isinstance(contains.reference, ir.Output):
            return None
        producers = [p for p in self.outline.named.get(contains.reference.node, []) if ir.has_output(p.node)]
        if inside := [producer for producer in producers if self.place.holds(producer)]:
            return self.marker(contains.text, inside)
        if not any(producer.happens_before(self.place) for producer in producers):
            return None  # The reference is an error already.
        why = f"{producers[0].name} runs before the loop, so iterations never change its output"
        return self.place.span(self.key), why, "test the output of a step in the loop's body"

    def expression(self) -> Obstacle | None:
        uses = [use for use in self.outline.reads if use.place is self.place and use.role == "condition"]
        if not uses or not all(map(self.is_settled, uses)):  # With no reference at all, a constant is meant.
            return None
        return self.place.span(self.key), "iterations change nothing that it tests", "test a value from the loop's body"

    def is_settled(self, use: Use) -> bool:
        """Whether it has its value before the loop starts, and keeps it."""
        if isinstance(use.reference, ir.Input):
            return use.reference.name in self.outline.recipe.inputs
        producers = self.outline.producers(use)
        is_earlier = bool(producers) and all(producer.happens_before(self.place) for producer in producers)
        return is_earlier and must_run_first(use.reference)

    def signal(self, signal: ir.Signal) -> Obstacle | None:
        span = self.place.span(self.key, "completionSignal")
        steps = [place.node for place in self.body if isinstance(place.node, ir.Step)]
        if not steps:
            return span, "its body has no step to send a signal", "to stop on a watch, use `stopWhen: WATCH.terminal`"
        if signal == "success" or any(step.completion for step in steps):
            return None
        why = f"a step that signals `{signal}` {'fails' if signal == 'error' else 'waits'} instead of completing"
        return span, why, "stop on `success`, on a marker or on a file"

    def terminal(self, id: str) -> Obstacle | None:
        watches = [place for place in self.outline.named.get(id, []) if isinstance(place.node, ir.Watch)]
        if not watches or any(watch in self.earlier for watch in watches):
            return None
        return self.place.span(self.key), f"the watch {quote(id)} runs only after it", "move the watch into the loop"
