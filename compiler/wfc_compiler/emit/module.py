"""Spells out a plan's machines as a readable, importable Python module."""

import functools
import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import groupby
from operator import itemgetter

import jinja2

from wfc_compiler.machine.plan import Plan
from wfc_compiler.machine.states import PHASES, Edge, Machine, State
from wfc_compiler.text import inert

Groups = Iterator[tuple[str | None, list[str]]]


def module_name(stem: str) -> str:
    """The name of a file that `import` can load."""
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in stem)
    return f"{name if name.isidentifier() else '_' + name}_machine.py"


def render_module(plan: Plan) -> str:
    return _template().render(recipe=plan.recipe.name, regions=map(_region, plan.machines))


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["literal"] = _literal
    return environment.from_string((files(__package__) / "templates/machine.py.j2").read_text(encoding="utf-8"))


def _region(machine: Machine) -> tuple[str, Groups, Groups]:
    node_of = {state.name: state.node for state in machine.states}
    states = ((state.node, _state(state)) for state in machine.states)
    edges = ((node_of[edge.source], _edge(edge)) for edge in machine.edges)
    return machine.region, _by_node(states), _by_node(edges)


def _by_node(lines: Iterable[tuple[str | None, str]]) -> Groups:
    return ((node, [line for _, line in group]) for node, group in groupby(lines, itemgetter(0)))


def _state(state: State) -> str:
    action = PHASES[state.phase].on_enter
    return f'{{"name": {_literal(state.name)}, "on_enter": "{action}"}}' if action else _literal(state.name)


def _edge(edge: Edge) -> str:
    route = f'"source": {_literal(edge.source)}, "trigger": "{edge.trigger}", "dest": {_literal(edge.dest)}'
    return f"{{{route}{_callbacks(edge.conditions, edge.unless, edge.before)}}}"


@functools.cache
def _callbacks(*groups: tuple[str, ...]) -> str:
    named = zip(("conditions", "unless", "before"), groups, strict=True)
    return "".join(f', "{key}": {json.dumps(names)}' for key, names in named if names)


@functools.lru_cache(maxsize=4096)
def _literal(text: str) -> str:
    # Not repr(): what it escapes depends on the version of Python.
    return inert(json.dumps(text, ensure_ascii=False))
