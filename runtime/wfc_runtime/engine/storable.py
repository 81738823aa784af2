"""Makes what agents and watches report fit to be stored."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from wfc_compiler.text import storable

T = TypeVar("T")


def made_storable(value: T) -> T:
    """With no half of a surrogate pair in any text, however deep it lies."""
    return map_texts(value, _storable)


def map_texts(value: T, change: Callable[[str], str]) -> T:
    """A copy with every text in it changed."""
    return cast(T, _mapped(value, change))


def _storable(text: str) -> str:
    return text if text.isascii() else storable(text)


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Struct):
        changes = {}
        for name, field in zip(value.__struct_fields__, astuple(value), strict=True):
            if field and (mapped := _mapped(field, change)) is not field:
                changes[name] = mapped
        return replace(value, **changes) if changes else value
    if isinstance(value, dict):
        return {_mapped(key, change): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    if isinstance(value, tuple):
        return tuple(_mapped(item, change) for item in value)
    return value
