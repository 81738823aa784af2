"""The tables of fields that the docs must hold, made from the format itself."""

from wfc_compiler.nodes import conditions, fields, watch
from wfc_compiler.recipe_format import recipe_format
from wfc_compiler.schema.records import Record


def documented_records(dialect):
    """What the docs have a table of fields for, by name."""
    format = recipe_format(dialect)
    nodes = {kind: shape if isinstance(shape, Record) else shape.other for kind, shape in format.node.cases.items()}
    return {
        "recipe": format.recipe,
        **{kind: record for kind, record in nodes.items() if record},
        **watch.HANDLERS,
        "condition": conditions.CONDITION,
        "fileCheck": conditions.FILE_CHECK,
        "type": fields.TYPE_FIELDS,
    }


def field_table(record):
    rows = (
        f"| `{key}` | {field.shape.label} | {'yes' if field.required else ''} | {field.description} |"
        for key, field in record.fields.items()
    )
    return "\n".join(["| Field | Value | Required | Meaning |", "|---|---|---|---|", *rows])
