"""Checks the values that are given for a recipe's inputs."""

from collections.abc import Mapping
from typing import Any

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.values.checking import Mismatch, check_value, parse_value


def check_inputs(recipe: ir.Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every input. Raises `Refusal`."""
    values = known_inputs(recipe, given)
    if missing := [name for name in recipe.inputs if name not in values]:
        flags = " ".join(f"--input {name}=…" for name in missing)
        raise Refusal(f"{recipe.name} needs a value for {', '.join(missing)}; add {flags}", code="missing_input")
    return values


def known_inputs(recipe: ir.Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values, checked, and the defaults of the rest. Text for another type is read as JSON."""
    if unknown := [name for name in given if name not in recipe.inputs]:
        declared = ", ".join(recipe.inputs) or "none"
        message = f"{recipe.name} has no input {unknown[0]!r}, nor wfc such a flag. Its inputs: {declared}"
        raise Refusal(message, code="usage")
    values, reasons = {}, []
    for name, wanted in recipe.input_types.items():
        try:
            if name in given:
                read = parse_value if isinstance(given[name], str) else check_value
                values[name] = read(wanted, given[name], name)
            elif wanted.default is not None:
                values[name] = wanted.default
        except Mismatch as mismatch:
            reasons += mismatch.reasons
    if reasons:
        raise Refusal("\n".join(f"the input {reason}" for reason in reasons), code="usage")
    return values
