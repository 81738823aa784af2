"""Checks a value against its type: an input at launch, a program's result, or the arguments of `submit_result`."""

import json
import math
from typing import Any

import msgspec

from wfc_compiler.diagnostics.rule import nearest, quote
from wfc_compiler.values.types import ValueType

MAX_REASONS = 20


class Mismatch(Exception):
    """A value does not fit its type. Each reason names the field at fault."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__("; ".join(reasons))
        self.reasons = reasons


def check_value(wanted: ValueType, value: Any, name: str = "result") -> Any:
    """`value` with its defaults filled in, and without the fields that its type does not name. Raises `Mismatch`."""
    reasons: list[str] = []
    checked = _check(wanted, value, name, reasons)
    if not reasons:
        try:
            # Also makes plain data of whatever a Python function gave for a part that has no type.
            return msgspec.json.decode(msgspec.json.encode(checked))
        except UnicodeEncodeError:
            reasons.append(f"{quote(name)} is not UTF-8 text")
        except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            reasons.append(f"{quote(name)} cannot be stored as JSON: {error}")
    raise Mismatch(reasons)


def parse_value(wanted: ValueType, text: str, name: str) -> Any:
    """A value as a person types it or a file holds it: text as it is, and anything else as JSON. Raises `Mismatch`."""
    if wanted.kind == "string":
        return check_value(wanted, text.strip() if wanted.enum and text not in wanted.enum else text, name)
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if wanted.kind in ("array", "object"):
            example = '["a", "b"]' if wanted.kind == "array" else '{"key": "value"}'
            raise Mismatch([f"{quote(name)} must be {wanted.phrase} in JSON, such as {example}: {error}"]) from None
        value = text
    return check_value(wanted, value, name)


def _check(wanted: ValueType, value: Any, name: str, reasons: list[str]) -> Any:
    if len(reasons) >= MAX_REASONS:
        return value
    if wanted.kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not _is_of_kind(wanted, value) or (wanted.enum and value not in wanted.enum):
        reasons.append(f"{quote(name)} must be {wanted.phrase}, but is {_describe(value)}")
    elif wanted.items:
        return [_check(wanted.items, item, f"{name}.{index}", reasons) for index, item in enumerate(value)]
    elif wanted.properties is not None:
        return _check_fields(wanted.properties, value, name, reasons)
    return value


def _check_fields(fields: dict[str, ValueType], value: dict[Any, Any], name: str, reasons: list[str]) -> Any:
    strays = [str(key) for key in value if key not in fields]
    checked = {}
    for key, field in fields.items():
        # Models send null for an argument that they mean to leave out.
        if value.get(key) is not None or (key in value and field.default is None):
            checked[key] = _check(field, value[key], f"{name}.{key}", reasons)
        elif strays and (stray := nearest(key, strays, likeness=0.8)):
            reasons.append(f"{quote(name)} has no field {quote(stray)}; did you mean {quote(key)}?")
        elif field.default is None:
            reasons.append(f"{quote(f'{name}.{key}')} is missing; it must be {field.phrase}")
        else:
            checked[key] = field.default
    return checked


def _is_of_kind(wanted: ValueType, value: Any) -> bool:
    if isinstance(value, bool):  # Which Python counts as a number.
        return wanted.kind in ("boolean", "any")
    match wanted.kind:
        case "string":
            return isinstance(value, str)
        case "integer":
            return isinstance(value, int)
        case "number":
            return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        case "array":
            return isinstance(value, list | tuple)
        case "object":
            return isinstance(value, dict)
    return wanted.kind == "any"


def _describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {quote(value)}"
    if value is None or isinstance(value, bool | int | float):
        return quote(json.dumps(value))
    return "a list" if isinstance(value, list | tuple) else "an object"
