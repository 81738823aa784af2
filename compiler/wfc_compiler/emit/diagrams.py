"""Draws a recipe, or a plan's machines, as Mermaid or DOT."""

import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import count
from typing import Literal, assert_never

import jinja2
from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.machine.states import PHASES, Edge, Machine
from wfc_compiler.nodes.base import Block
from wfc_compiler.text import one_line
from wfc_compiler.values.spelling import spell, spell_expression

Language = Literal["mermaid", "dot"]
Look = Literal["work", "watch", "gate", "end", "paused", "failed", "plain"]
_FILLS: dict[Look, str] = {
    "work": "#ddf4ff",
    "watch": "#fbefff",
    "gate": "#f6f8fa",
    "end": "#dafbe1",
    "paused": "#fff8c5",
    "failed": "#ffebe9",
    "plain": "#ffffff",
}
_STATE_LOOKS: dict[str, Look] = {"paused": "paused", "failed": "failed", "aborted": "failed"}
_ISOLATED = ", each in its own copy"


class Box(Struct):
    key: str
    lines: tuple[str, ...]
    look: Look


class Group(Struct):
    key: str
    lines: tuple[str, ...]
    members: "list[Box | Group]" = []


class Arrow(Struct):
    source: Box
    dest: Box
    lines: tuple[str, ...] = ()
    back: bool = False


class Drawing:
    """Keys are made up, so that no id can be mistaken for syntax."""

    def __init__(self) -> None:
        self.root = Group("", ())
        self.arrows: list[Arrow] = []
        self._keys = (f"n{number}" for number in count())

    def box(self, group: Group, look: Look, *lines: str) -> Box:
        group.members.append(box := Box(next(self._keys), lines, look))
        return box

    def follow(self, last: Box, group: Group, look: Look, *lines: str) -> Box:
        """A new box, with an arrow to it from `last`."""
        self.arrows.append(Arrow(last, box := self.box(group, look, *lines)))
        return box

    def group(self, parent: Group, *lines: str) -> Group:
        parent.members.append(group := Group(next(self._keys), lines))
        return group

    def render(self, language: Language) -> str:
        environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
        environment.filters["label"] = _mermaid_label if language == "mermaid" else _dot_label
        template = (files(__package__) / f"templates/{language}.j2").read_text(encoding="utf-8")
        return environment.from_string(template).render(root=self.root, arrows=self.arrows, fills=_FILLS).rstrip()


def _mermaid_label(lines: tuple[str, ...]) -> str:
    # Labels are read as HTML and Markdown, so all but plain punctuation becomes an entity.
    escaped = (
        re.sub(r"[^\w ,.=()/…-]|(?<![^\W_])_|^[-\d]", lambda m: f"#{ord(m[0])};", one_line(line, 60)) for line in lines
    )
    return f'"{"<br>".join(escaped) or " "}"'


def _dot_label(lines: tuple[str, ...]) -> str:
    escaped = (re.sub(r'["\\]', r"\\\g<0>", one_line(line, 60)).replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def draw_recipe(recipe: ir.Recipe) -> Drawing:
    drawing = Drawing()
    start = drawing.box(drawing.root, "end", recipe.name)
    last = _chain(drawing, drawing.root, recipe.children, start)
    drawing.arrows.append(Arrow(last, drawing.box(drawing.root, "end", "done")))
    return drawing


def _chain(drawing: Drawing, group: Group, nodes: Iterable[ir.BaseNode], last: Box, label: str = "") -> Box:
    """Draws `nodes` in order after `last`, with `label` on the first arrow. Returns where they end."""
    first = len(drawing.arrows)
    for node in nodes:
        if node.when is None:
            last = _draw_node(drawing, group, ir.as_node(node), last)
        else:
            gate = drawing.follow(last, group, "gate", f"when {spell_expression(node.when)}")
            end = _draw_node(drawing, group, ir.as_node(node), gate)
            last = drawing.follow(end, group, "gate", f"after {node.id}")
            drawing.arrows.append(Arrow(gate, last, ("otherwise",)))
    if label and len(drawing.arrows) > first:
        drawing.arrows[first].lines = (label,)
    return last


def _draw_node(drawing: Drawing, group: Group, node: ir.Node, last: Box) -> Box:
    match node:
        case ir.Step():
            return drawing.follow(last, group, "work", node.id, node.agent, *_describe(node.completion))
        case ir.RunNode():
            return drawing.follow(last, group, "work", node.id, f"$ {node.command}")
        case ir.Watch():
            return drawing.follow(last, group, "watch", node.id, f"watch {node.handler}")
        case ir.Approval():
            return drawing.follow(last, group, "paused", node.id, "a person approves")
        case ir.Sequence() | ir.Include():
            title = (node.id, f"include {node.path}") if isinstance(node, ir.Include) else (node.id,)
            return _chain(drawing, drawing.group(group, *title) if node.children else group, node.children, last)
        case ir.Repeat():
            cap = f"{'at most ' if node.until else ''}{node.max_iterations} times, then {node.on_max_iterations}"
            return _draw_loop(drawing, group, node, last, (*_describe(node.until), cap))
        case ir.ForEach():
            each = f"for each {node.name} in {spell_expression(node.items)}"
            limits = f"at most {node.max_items}, {node.concurrency} at once{_ISOLATED * node.isolate}"
            return _draw_loop(drawing, group, node, last, (each, limits))
        case ir.Parallel():
            branches = [("", block) for block in node.blocks()] or [("", ())]
            fork, join = f"fork{_ISOLATED * node.isolate}", f"join {node.join_policy}"
            return _draw_fork(drawing, drawing.group(group, node.id), last, fork, branches, join)
        case ir.Switch():
            cases = list(zip([*node.cases, "default"], node.blocks(), strict=False))
            on = f"switch on {spell_expression(node.on)}"
            return _draw_fork(drawing, drawing.group(group, node.id), last, on, cases, f"after {node.id}")
        case ir.Try():
            inner = drawing.group(group, node.id)
            last = _chain(drawing, inner, node.body, last)
            if node.on_failure is not None:
                endings = [("completed", ()), ("failed", node.on_failure)]
                last = _draw_fork(drawing, inner, last, "how did it end?", endings, "either way")
            return _chain(drawing, inner, node.cleanup, last, "finally")
        case _:
            assert_never(node)


def _draw_loop(drawing: Drawing, group: Group, loop: ir.Repeat | ir.ForEach, last: Box, lines: tuple[str, ...]) -> Box:
    inner, first = drawing.group(group, loop.id), len(drawing.arrows)
    gate = drawing.follow(_chain(drawing, inner, loop.children, last), inner, "gate", *lines)
    drawing.arrows.append(Arrow(gate, drawing.arrows[first].dest, ("again",), back=True))
    return gate


def _draw_fork(
    drawing: Drawing, group: Group, last: Box, title: str, ways: Sequence[tuple[str, Block]], join_title: str
) -> Box:
    fork = drawing.follow(last, group, "gate", title)
    ends = [(label, _chain(drawing, group, block, fork, label)) for label, block in ways]
    join = drawing.box(group, "gate", join_title)
    drawing.arrows += [Arrow(end, join, (label,) if label and end is fork else ()) for label, end in ends]
    return join


def _describe(condition: ir.Condition | None) -> tuple[str, ...]:
    if condition is None:
        return ()
    file, contains = condition.file, condition.contains
    parts = [
        condition.text and f"the output contains {condition.text}",
        condition.signal and f"the signal is {condition.signal}",
        file and f"{file.json_path} matches in {spell(file.path)}",
        contains and f"{spell((contains.reference,))} contains {contains.text}",
        condition.terminal and f"{condition.terminal} is terminal",
        condition.expression and spell_expression(condition.expression),
    ]
    return tuple(f"{'or' if index else 'until'} {part}" for index, part in enumerate(filter(None, parts)))


def draw_machines(machines: tuple[Machine, ...], node: str | None = None) -> Drawing:
    """Every state and edge; or with `node`, the edges that touch that node's states."""
    drawing = Drawing()
    for machine in machines:
        wanted = {state.name for state in machine.states if node in (None, state.node)}
        routes: dict[tuple[str, str], list[str]] = {}
        for edge in machine.edges:
            if edge.source in wanted or edge.dest in wanted:
                routes.setdefault((edge.source, edge.dest), []).append(_edge_label(edge))
        if not routes:
            continue
        group = drawing.group(drawing.root, f"branch {machine.region}" if machine.region else "root")
        ends, boxes = {name for route in routes for name in route}, {}
        for state in machine.states:
            if state.name in ends:
                phase = PHASES[state.phase]
                look = (
                    "end" if state.node is None else "work" if phase.busy else _STATE_LOOKS.get(phase.status, "plain")
                )
                boxes[state.name] = drawing.box(group, look, state.name)
        drawing.arrows += [Arrow(boxes[source], boxes[dest], (*labels,)) for (source, dest), labels in routes.items()]
    return drawing


def _edge_label(edge: Edge) -> str:
    guards = [*edge.conditions, *(f"not {guard}" for guard in edge.unless)]
    return f"{edge.trigger} ({', '.join(guards)})" if guards else edge.trigger
