"""Translates a `.wfc` recipe into one that Kiro runs, by working out now whatever Kiro could not."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, assert_never

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.analysis.checks.too_many_steps import MAX_STEPS
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.analysis.pipeline import Analysis, analyse_data
from wfc_compiler.analysis.rules import NOT_IN_KIRO
from wfc_compiler.diagnostics.report import diagnose
from wfc_compiler.diagnostics.rule import Finding, Unreadable, quote
from wfc_compiler.emit.known_values import KnownValues, NotKnown
from wfc_compiler.nodes.base import Block
from wfc_compiler.syntax.templates import find_placeholders
from wfc_compiler.values import expressions as e
from wfc_compiler.values.spelling import spell, spell_expression
from wfc_compiler.values.types import as_text

MARK_KEY = "x-generated-by"  # Tells the file from one that a person wrote.
MAX_EXPANSIONS = 20_000  # Of nodes and items, those that are skipped included.


def for_kiro(outline: Outline, inputs: Mapping[str, Any]) -> Analysis:
    """`outline` is of a valid recipe, and `inputs` are the values that are known."""
    translator = _Translator(outline, inputs)
    try:
        recipe = translator.recipe()
    except Unreadable as error:
        return Analysis(None, diagnose(outline.source, [*translator.findings, error.finding]))
    if not translator.findings:
        # Whatever else Kiro would refuse, such as its limit on depth.
        for found in analyse_data(recipe.write(), dialect="kiro").errors:
            translator.refuse(outline.root, "name", f"once it is expanded, {found.message}", found.help)
    return Analysis(None if translator.findings else recipe, diagnose(outline.source, translator.findings))


def dump_for_kiro(recipe: ir.Recipe) -> bytes:
    data = {MARK_KEY: "wfc compile --target kiro"} | recipe.write()
    return (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode()


class _Translator:
    def __init__(self, outline: Outline, inputs: Mapping[str, Any]) -> None:
        self.outline = outline
        self.known = KnownValues(outline, inputs)
        self.open_inputs = {name: hint for name, hint in outline.recipe.input_hints.items() if name not in inputs}
        self.findings: list[Finding] = []
        self._steps = self._expansions = 0

    def recipe(self) -> ir.Recipe:
        source = self.outline.recipe
        return replace(source, children=self._block(source.children), inputs={**self.open_inputs}, dialect="kiro")

    def refuse(self, place: Place, key: str, message: str, help: str) -> None:
        self.findings.append(place.finding(NOT_IN_KIRO, place.span(key), message, help))

    def _block(self, block: Block) -> Block:
        return tuple(filter(None, map(self._unless_skipped, block)))

    def _unless_skipped(self, node: ir.BaseNode) -> ir.Node | None:
        place = self.outline.named[node.id][0]
        self._count_expansion(place)
        if node.when and self._value(place, "when", node.when) is False:
            return None
        self.known.add_node(place)
        return self._node(place, replace(place.node, id=self.known.id_of(node.id), when=None))

    def _node(self, place: Place, node: ir.Node) -> ir.Node:
        match node:
            case ir.Step():
                return self._step(place, node)
            case ir.Watch():
                return replace(node, templates=self._templates(place, "config", node.templates))
            case ir.Sequence():
                return replace(node, children=self._block(node.children))
            case ir.Include():
                assert isinstance(place.node, ir.Include)  # Whose children have the ids that the outline knows.
                return ir.Sequence(node.id, self._block(place.node.children))
            case ir.Repeat():
                children = self._never_emptied(node.children)
                return replace(node, children=children, until=self._condition(place, node.until))
            case ir.Parallel():
                self._refuse_keys(place, isolate=node.isolate)
                return replace(node, children=self._never_emptied(node.children))
            case ir.Switch():
                value = self._value(place, "on", node.on)
                chosen = ir.children_of(node) if value is None else node.cases.get(as_text(value), node.default or ())
                return ir.Sequence(node.id, self._block(chosen))
            case ir.ForEach():
                return self._for_each(place, node)
            case ir.RunNode() | ir.Try() | ir.Approval():
                self.refuse(place, "type", f"Kiro has no `{ir.kind_of(node)}` node", "use a step, or run this with wfc")
                return ir.Sequence(node.id, self._block(ir.children_of(node)))
            case _:
                assert_never(node)

    def _step(self, place: Place, step: ir.Step) -> ir.Step:
        self._steps += 1
        if self._steps > MAX_STEPS["kiro"]:
            message = f"once it is expanded, {place.name} is past Kiro's limit of {MAX_STEPS['kiro']} steps"
            raise Unreadable(place.finding(NOT_IN_KIRO, place.span(), message, "use fewer items or steps"))
        self._refuse_keys(place, result=step.result, timeout=step.timeout, retries=step.retries)
        prompt = self._template(place, "prompt", step.prompt)
        paths = self._templates(place, "artifacts", step.artifacts)
        artifacts = {self.known.add_artifact(name, place): path for name, path in paths.items()}
        return replace(step, prompt=prompt, artifacts=artifacts, completion=self._condition(place, step.completion))

    def _for_each(self, place: Place, loop: ir.ForEach) -> ir.Node:
        self._refuse_keys(place, isolate=loop.isolate, onItemFailure=loop.on_item_failure == "continue")
        items = self._value(place, "items", loop.items) or []
        if len(items) > loop.max_items:
            self.refuse(place, "maxItems", f"{place.name} is given {len(items)} items", "give fewer, or raise this")
        elif 1 < loop.concurrency < len(items):
            message = f"Kiro cannot run {loop.concurrency} of {len(items)} items at a time"
            self.refuse(place, "concurrency", message, f"make it 1, or {len(items)} to run them all at once")
        bodies = []
        for _ in self.known.go_through(place.node.id, items):
            self._count_expansion(place)
            bodies.append(ir.Sequence(self.known.id_of(place.node.id), self._block(loop.children)))
        if loop.concurrency > 1:
            return ir.Parallel(loop.id, tuple(bodies), "all")
        in_turn = tuple(node for body in bodies for node in body.children)
        if not _may_abort(loop):
            return ir.Sequence(loop.id, in_turn)
        # An item whose loop aborts has failed, and only a parallel turns an abort into a failure.
        return ir.Parallel(loop.id, (ir.Sequence(f"{loop.id}-items", in_turn),), "all")

    def _never_emptied(self, block: Block) -> Block:
        """With all of it skipped, a loop still goes round and an `any` completes. Neither would if it were empty."""
        return self._block(block) or tuple(ir.Sequence(self.known.id_of(first.id), ()) for first in block[:1])

    def _condition(self, place: Place, condition: ir.Condition | None) -> ir.Condition | None:
        if condition is None:
            return None
        if condition.expression:
            condition = _as_stop_when(condition.expression) or condition
        if condition.expression:
            help = 'write `WATCH.terminal` or `ID.output contains "TEXT"`, or use a `stopCondition`'
            self.refuse(place, "until", "Kiro cannot test this", help)
            return None
        if condition.terminal is not None:
            return ir.Condition(terminal=self.known.id_of(condition.terminal))
        if contains := condition.contains:
            match self._template(place, "stopWhen", (contains.reference,)):
                case (only,) if not isinstance(only, str):
                    return ir.Condition(contains=ir.Contains(only, contains.text))
            self.refuse(place, "stopWhen", "Kiro can look for text only in one reference", "test a node's output")
            return None
        file = condition.file
        return replace(condition, file=file and replace(file, path=self._template(place, "path", file.path)))

    def _templates(self, place: Place, key: str, templates: dict[str, e.Template]) -> dict[str, e.Template]:
        return {name: self._template(place, key, template) for name, template in templates.items()}

    def _template(self, place: Place, key: str, template: e.Template) -> e.Template:
        try:
            filled = self.known.fill(place, template)
        except NotKnown as unknown:
            self._refuse_unknown(place, key, unknown)
            return (e.Previous(),)  # Any reference, so that nothing more is made of it.
        if place.written("handler") != "command" or filled != template:
            for name in self._read_as_references(filled):
                message = f"Kiro would fill in {quote(name)}, which is only text here"
                self.refuse(place, key, message, "reword the text; templates have no escape")
        return filled

    def _read_as_references(self, template: e.Template) -> Iterator[str]:
        for text in (part for part in template if isinstance(part, str)):
            for found in find_placeholders(text):
                if not isinstance(found.reference, e.Input) or found.reference.name in self.open_inputs:
                    yield spell((found.reference,))

    def _value(self, place: Place, key: str, expression: e.Expression) -> Any:
        """None if it is not known, which is reported."""
        try:
            return self.known.value(place, expression)
        except NotKnown as unknown:
            self._refuse_unknown(place, key, unknown)
            return None

    def _refuse_unknown(self, place: Place, key: str, unknown: NotKnown) -> None:
        name = quote(spell_expression(unknown.reference))
        message, help = f"Kiro cannot use {name} like this", "run this recipe with wfc, or do without it"
        if isinstance(unknown.reference, e.Input):
            message, help = f"{name} must be known when compiling", f"give it with --input {unknown.reference.name}=…"
        uses = (use for use in self.outline.uses if use.place is place and use.reference == unknown.reference)
        if use := next(uses, None):
            self.findings.append(self.outline.finding(NOT_IN_KIRO, use, message, help))
        else:
            self.refuse(place, key, message, help)

    def _refuse_keys(self, place: Place, **is_set: object) -> None:
        for key in (key for key, value in is_set.items() if value):
            self.refuse(place, key, f"Kiro has nothing like the `{key}` of {place.name}", "remove it")

    def _count_expansion(self, place: Place) -> None:
        self._expansions += 1
        if self._expansions > MAX_EXPANSIONS:
            message = f"expanding the recipe takes more than {MAX_EXPANSIONS:,} nodes and items"
            raise Unreadable(place.finding(NOT_IN_KIRO, place.span(), message, "use fewer items"))


def _as_stop_when(until: e.Expression) -> ir.Condition | None:
    match until:
        case e.NodeValue(watch, "terminal", None):
            return ir.Condition(terminal=watch)
        case e.Comparison("contains", e.Output() as output, e.Constant(text)) | e.Comparison(
            "in", e.Constant(text), e.Output() as output
        ) if text and text == text.strip() and "\n" not in text:
            return ir.Condition(contains=ir.Contains(output, text))
    return None


def _may_abort(loop: ir.ForEach) -> bool:
    return any(isinstance(node, ir.Repeat) and node.on_max_iterations == "abort" for node in ir.descendants(loop))
