"""Spells out a plan's machines as a readable, importable Python module."""

import functools
import json
from importlib.resources import files

import jinja2

from wfc_compiler.machine.plan import Plan
from wfc_compiler.machine.states import PHASES, Edge, tables_of
from wfc_compiler.nodes.rows import TableRow
from wfc_compiler.text import inert


def module_name(stem: str) -> str:
    """The name of a file that `import` can load."""
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in stem)
    return f"{name if name.isidentifier() else '_' + name}_machine.py"


def render_module(plan: Plan) -> str:
    tables = tables_of(plan.machines)
    phases = {phase for table in tables for row in table.rows for phase in (row.source, row.dest)}
    on_enter = {phase: traits.on_enter for phase, traits in PHASES.items() if phase in phases and traits.on_enter}
    return _template().render(recipe=plan.recipe.name, machines=plan.machines, tables=tables, on_enter=on_enter)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(literal=_literal, transition=_transition)
    return environment.from_string((files(__package__) / "templates/machine.py.j2").read_text(encoding="utf-8"))


def _transition(edge: Edge | TableRow) -> str:
    callbacks = {"conditions": edge.conditions, "unless": edge.unless, "before": edge.before}
    route = {"source": edge.source, "trigger": edge.trigger, "dest": edge.dest}
    return _literal(route | {key: names for key, names in callbacks.items() if names})


def _literal(value: object) -> str:
    # Not repr(): what it escapes depends on the version of Python.
    return inert(json.dumps(value, ensure_ascii=False))
