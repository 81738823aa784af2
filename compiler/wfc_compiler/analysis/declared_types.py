"""Reads the type that a recipe gives to an input or to a field of a result."""

from msgspec import structs

from wfc_compiler.diagnostics.rule import Rule
from wfc_compiler.schema.shapes import Reading
from wfc_compiler.syntax.source import Value
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_compiler.values.types import ANY, ValueType, type_of_value

BAD_TYPE = Rule(
    "bad-type",
    "error",
    "wfc",
    "The parts of a type do not fit together.",
    "An `enum` lists text, numbers or booleans, all of its `type`. Only an array has `items`, and only an object has "
    "`properties`. A `default` must be a value of the type.",
    example="""\
name: demo
inputs:
  mode: {enum: [fast, full], default: quick}
steps:
  - {type: step, id: check, agent: wf-coder, prompt: "Run the {{mode}} checks."}
""",
    fix=("quick", "fast"),
    suffix="wfc",
)


def read_type(written: Value | None, reading: Reading) -> ValueType:
    """A type that could not be read has been reported, and comes out as `any`."""
    if written is None or written.data is None:
        return ANY
    if isinstance(written.data, str):
        return ValueType(written.plain())
    fields: dict[str, Value] = written.data
    declared = ValueType(fields["type"].data) if "type" in fields else ANY
    if "enum" in fields:
        declared = _with_enum(declared, fields["enum"], reading)
    for key, kind in {"items": "array", "properties": "object"}.items():
        if key in fields and declared.kind not in (kind, "any"):
            message = f"only an {kind} has `{key}`"
            reading.report(BAD_TYPE, written.key_span(key), message, f"write `type: {kind}`, or remove it")
    if "items" in fields and declared.kind == "array":
        declared = structs.replace(declared, items=read_type(fields["items"], reading))
    if "properties" in fields and declared.kind == "object":
        properties = {name: read_type(field, reading) for name, field in fields["properties"].data.items()}
        declared = structs.replace(declared, properties=properties)
    if "description" in fields:
        declared = structs.replace(declared, description=fields["description"].data)
    if default := fields.get("default"):
        try:
            declared = structs.replace(declared, default=check_value(declared, default.plain(), "default"))
        except Mismatch as mismatch:
            reading.report(BAD_TYPE, default.span, mismatch.reasons[0], "give a value of the type, or remove it")
    return declared


def _with_enum(declared: ValueType, enum: Value, reading: Reading) -> ValueType:
    values = enum.plain()
    if not values:
        reading.report(BAD_TYPE, enum.span, "an `enum` cannot be empty", "list the values")
        return ANY
    if declared is ANY:
        shared = type_of_value(values).item_type
        declared = type_of_value(values[0]) if shared == ANY else shared
    if declared.kind in ("array", "object", "any"):
        reading.report(BAD_TYPE, enum.span, "an `enum` lists text, numbers or booleans", "list plain values")
        return ANY
    checked = []
    for item in enum.data:
        try:
            checked.append(check_value(declared, item.plain(), "enum"))
        except Mismatch:
            help = "put it in quotes" if declared.kind == "string" else "give every value the same type"
            reading.report(BAD_TYPE, item.span, f"each value of this `enum` must be {declared.phrase}", help)
            return ANY
    return ValueType(declared.kind, tuple(dict.fromkeys(checked)))
