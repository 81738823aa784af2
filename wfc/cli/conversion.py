"""Spares a command the conversion of values that already have their type, as text and defaults do.

Typer converts with Pydantic, whose import would be a quarter of the time that `wfc validate` takes.
"""

from functools import partial
from typing import Any

import msgspec


def sparing_conversion(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.process_value = partial(_process_value, parameter)
    return parameters


def _process_value(parameter: Any, ctx: Any, value: Any) -> Any:
    convert = type(parameter).process_value
    if parameter.required and not value:
        return convert(parameter, ctx, value)
    try:
        typed = None if value is None else msgspec.convert(value, parameter.type_descriptor.annotation)
    except (msgspec.ValidationError, UnicodeError):
        return convert(parameter, ctx, value)
    return parameter.callback(ctx, parameter, typed) if parameter.callback else typed
