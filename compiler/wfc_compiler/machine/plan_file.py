"""A plan as a file that reads well in a diff: the recipe, each table of rows once, and the wiring between nodes.

Loading one executes nothing. Its machines are lowered again from its recipe, and must come out as the file has them.
"""

from typing import Any

import msgspec

from wfc_compiler.analysis.pipeline import check_recipe
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import FORMAT, Plan, decode_recipe, make_plan
from wfc_compiler.machine.states import Edge, tables_of
from wfc_compiler.nodes.base import BaseNode
from wfc_compiler.nodes.recipe import Recipe
from wfc_compiler.nodes.rows import TableRow

MAX_BYTES = 64 * 1024 * 1024


def dump_plan(plan: Plan) -> bytes:
    parts = {
        "format": str(FORMAT),
        "recipe": _ir_text(plan.recipe, 1),
        **{key: _listing_text(value, 1) for key, value in _listing(plan).items()},
    }
    return (_bracketed("{}", [f"{_json(key)}: {text}" for key, text in parts.items()], 0) + "\n").encode()


def load_plan(data: bytes, name: str) -> Plan:
    try:
        return _load(data)
    except (msgspec.MsgspecError, UnicodeError, RecursionError, Refusal) as error:
        message = f"{name} is not a usable plan: {error}\nMake it again with `wfc compile RECIPE`."
        raise Refusal(message, code="invalid_plan") from None


def spell_row(row: TableRow | Edge) -> list[str]:
    """The words of a row, as the tables write them."""
    marked = (("?", row.conditions), ("!", row.unless), ("/", row.before))
    return [
        str(row.source),
        str(row.trigger),
        str(row.dest),
        *(mark + word for mark, words in marked for word in words),
    ]


def _load(data: bytes) -> Plan:
    if len(data) > MAX_BYTES:
        raise Refusal(f"it is larger than {MAX_BYTES // 2**20} MB", code="too_large")
    data = data.decode("utf-8-sig").encode()
    recipe = decode_recipe(data)
    check_recipe(recipe)
    plan = make_plan(recipe)
    written = msgspec.json.decode(data)
    if written["format"] == FORMAT:
        for key, expected in _listing(plan).items():
            if written.get(key) != expected:
                raise Refusal(f"its {key} do not match its recipe; a plan cannot be edited", code="invalid_plan")
    return plan


def _listing(plan: Plan) -> dict[str, Any]:
    machines = [
        {
            "region": machine.region,
            "nodes": {node: [table.name for table in tables] for node, tables in machine.tables.items()},
            "wiring": [spell_row(edge) for edge in machine.wiring],
        }
        for machine in plan.machines
    ]
    tables = {table.name: [spell_row(row) for row in table.rows] for table in tables_of(plan.machines)}
    return {"machines": machines, "tables": tables}


def _listing_text(value: Any, depth: int) -> str:
    """One row, or one node's list of tables, a line."""
    if isinstance(value, dict):
        return _bracketed("{}", [f"{_json(k)}: {_listing_text(v, depth + 1)}" for k, v in value.items()], depth)
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return _bracketed("[]", [_listing_text(item, depth + 1) for item in value], depth)
    return _json(value)


def _ir_text(value: Any, depth: int) -> str:
    """One field of a node a line, after its type and id. A change to a field then shows as that line alone."""
    if isinstance(value, tuple) and any(isinstance(item, BaseNode) for item in value):
        return _bracketed("[]", [_ir_text(item, depth + 1) for item in value], depth)
    if isinstance(value, dict) and value:
        return _bracketed("{}", [f"{_json(k)}: {_ir_text(v, depth + 1)}" for k, v in value.items()], depth)
    if not isinstance(value, BaseNode | Recipe):
        return _json(value)
    fields = msgspec.to_builtins(value)
    head = [f"{_json(key)}: {_json(fields.pop(key))}" for key in ("type", "id", "name") if key in fields]
    rest = [f"{_json(key)}: {_ir_text(getattr(value, key), depth + 1)}" for key in fields]
    return "{" + f",\n{' ' * (depth + 1)}".join([", ".join(head), *rest]) + "}"


def _bracketed(brackets: str, lines: list[str], depth: int) -> str:
    if not lines:
        return brackets
    inner = ",".join(f"\n{' ' * (depth + 1)}{line}" for line in lines)
    return f"{brackets[0]}{inner}\n{' ' * depth}{brackets[1]}"


def _json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
