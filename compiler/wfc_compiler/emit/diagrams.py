"""Draws a recipe, or a plan's machines, as Mermaid or DOT."""

import re
from importlib.resources import files
from itertools import count
from typing import Literal

import jinja2
from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.machine.states import PHASES, Edge, Machine
from wfc_compiler.syntax.expressions import spell
from wfc_compiler.text import one_line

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


def _chain(drawing: Drawing, group: Group, nodes: tuple[ir.Node, ...], last: Box) -> Box:
    """Draws `nodes` in order after `last`. Returns where they end."""

    def follow(box: Box) -> Box:
        drawing.arrows.append(Arrow(last, box))
        return box

    for node in nodes:
        match node:
            case ir.Step():
                until = _describe(node.completion) if node.completion else ()
                last = follow(drawing.box(group, "work", node.id, node.agent, *until))
            case ir.Watch():
                last = follow(drawing.box(group, "watch", node.id, f"watch {node.handler}"))
            case ir.Sequence():
                inner = drawing.group(group, node.id) if node.children else group
                last = _chain(drawing, inner, node.children, last)
            case ir.Repeat():
                inner, entry = drawing.group(group, node.id), len(drawing.arrows)
                last = _chain(drawing, inner, node.children, last)
                cap = f"{'at most ' if node.until else ''}{node.max_iterations} times, then {node.on_max_iterations}"
                gate = follow(drawing.box(inner, "gate", *(_describe(node.until) if node.until else ()), cap))
                drawing.arrows.append(Arrow(gate, drawing.arrows[entry].dest, ("again",), back=True))
                last = gate
            case ir.Parallel():
                inner = drawing.group(group, node.id)
                fork = follow(drawing.box(inner, "gate", "fork"))
                ends = [_chain(drawing, inner, (branch,), fork) for branch in node.children] or [fork]
                last = drawing.box(inner, "gate", f"join {node.join_policy}")
                drawing.arrows += [Arrow(end, last) for end in ends]
    return last


def _describe(condition: ir.Condition) -> tuple[str, ...]:
    file, contains = condition.file, condition.contains
    parts = [
        condition.text and f"the output contains {condition.text}",
        condition.signal and f"the signal is {condition.signal}",
        file and f"{'.'.join(file.keys) or '$'} matches in {spell(file.path)}",
        contains and f"{spell((contains.reference,))} contains {contains.text}",
        condition.terminal and f"{condition.terminal} is terminal",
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
