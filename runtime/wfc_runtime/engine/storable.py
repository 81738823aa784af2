"""Makes what agents and watches report fit to be stored."""

from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.text import storable

T = TypeVar("T")


def made_storable(value: T) -> T:
    """With no half of a surrogate pair in any text, however deep it lies."""
    return cast(T, _cleaned(value))


def _cleaned(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else storable(value)
    if isinstance(value, Struct):
        changes = {}
        for name in value.__struct_fields__:
            field = getattr(value, name)
            if field is not None and (cleaned := _cleaned(field)) is not field:
                changes[name] = cleaned
        return replace(value, **changes) if changes else value
    if isinstance(value, dict):
        return {_cleaned(key): _cleaned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    if isinstance(value, tuple):
        return tuple(_cleaned(item) for item in value)
    return value
