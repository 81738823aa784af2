"""Values for the parts of a result that a scenario does not care about."""

from typing import Any

from wfc_compiler import ir

_PLAIN: dict[str, Any] = {"string": "", "integer": 0, "number": 0, "any": ""}


def plain_value(wanted: ir.ValueType) -> Any:
    """Its default; or else the first of an enum, true, 0, or an empty text or list."""
    if wanted.default is not None:
        return wanted.default
    if wanted.choices:
        return wanted.choices[0]
    if wanted.kind == "object":
        return filled_in(wanted, {})
    return [] if wanted.kind == "array" else _PLAIN[wanted.kind]


def filled_in(wanted: ir.ValueType, given: Any) -> Any:
    """`given`, with a plain value for each field that it leaves out, at any depth."""
    if isinstance(given, list):
        return [filled_in(wanted.item_type, item) for item in given]
    if not isinstance(given, dict):
        return given
    fields = (wanted.properties or {}).items()
    return given | {name: filled_in(kind, given[name]) if name in given else plain_value(kind) for name, kind in fields}
