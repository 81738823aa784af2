"""What a kind of node may ask of the fields that were written for it."""

from typing import Any, Literal, Protocol

from wfc_compiler.values.expressions import Expression, Template
from wfc_compiler.values.types import ValueType

# Where a reference stands. A `condition` is tested after its own node's work, and the others are filled in before it.
Role = Literal["prompt", "artifact", "config", "condition", "value"]


class FieldReader(Protocol):
    """`keys` lead from the node to a field. One that is missing or unusable has been reported, and gives a stand-in."""

    @property
    def id(self) -> str: ...

    @property
    def when(self) -> Expression | None: ...

    def has(self, *keys: str) -> bool: ...

    def get(self, *keys: str, default: Any = None) -> Any:
        """Plain data."""

    def names(self, *keys: str) -> list[str]:
        """The keys of a mapping."""

    def template(self, role: Role, *keys: str) -> Template: ...

    def template_file(self, role: Role, key: str) -> Template:
        """The template in the file that the field names."""

    def expression(self, role: Role, key: str) -> Expression | None: ...

    def argument(self, *keys: str) -> Expression:
        """Plain data in which text is a template."""

    def value_type(self, *keys: str) -> ValueType: ...

    def json_path(self, *keys: str) -> tuple[str, ...]: ...

    def stop_when(self, key: str) -> tuple[Expression | None, str] | None:
        """A reference and the text that it must contain, or None and a watch's id."""
