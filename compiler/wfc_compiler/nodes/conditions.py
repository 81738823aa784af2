"""What ends a repeat, or a step that has a `completion`."""

from typing import Any, Literal, Self, get_args

from wfc_compiler.nodes.reader import FieldReader
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import TEXT, WORD, Anything, Choice
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression, Template
from wfc_compiler.values.spelling import spell

Signal = Literal["success", "need_input", "error"]

FILE_CHECK = Record(
    "a `fileCheck`",
    {
        "path": Field(WORD, "A JSON file inside the workspace. Takes templates.", required=True),
        "jsonPath": Field(TEXT, "Keys joined by dots, such as `review.verdict`; `$` is the whole file.", required=True),
        "value": Field(
            Anything(if_empty_list="a list means any one of its items; write `[[]]` to match an empty list"),
            "What must be there. A list means any one of its items.",
            required=True,
        ),
    },
    others="refuse",
)
CONDITION = Record(
    "a stop condition",
    {
        "containsText": Field(WORD, "Matches when the latest output contains this text, in the same case."),
        "completionSignal": Field(
            Choice(*get_args(Signal), hints={"warning": "severity `warning` is recorded as `need_input`; use that"}),
            "Matches when the latest step ended with this signal.",
        ),
        "fileCheck": Field(FILE_CHECK, "Matches when a JSON file holds a given value."),
    },
    any_of=("containsText", "completionSignal", "fileCheck"),
)


class FileCheck(Data, frozen=True):
    path: Template
    keys: tuple[str, ...]  # The parsed jsonPath; empty for the whole document.
    any_of: tuple[Any, ...]

    @classmethod
    def read(cls, fields: FieldReader, *keys: str) -> Self:
        wanted = fields.get(*keys, "value")
        any_of = tuple(wanted) if isinstance(wanted, list) else (wanted,)
        return cls(fields.template("condition", *keys, "path"), fields.json_path(*keys, "jsonPath"), any_of)

    @property
    def json_path(self) -> str:
        return ".".join(self.keys) if self.keys else "$"


class Contains(Data, frozen=True):
    reference: Expression  # Within an include, what was given for an input takes the input's place.
    text: str


class Condition(Data, frozen=True):
    """A `stopCondition`, `stopWhen`, `until` or `completion`. It holds when any one field matches."""

    text: str | None = None
    signal: Signal | None = None
    file: FileCheck | None = None
    contains: Contains | None = None
    terminal: str | None = None
    expression: Expression | None = None

    @classmethod
    def read(cls, fields: FieldReader, key: str) -> Self | None:
        """The mapping form, which `stopCondition` and `completion` take."""
        if not fields.names(key):
            return None
        file = FileCheck.read(fields, key, "fileCheck") if fields.has(key, "fileCheck") else None
        return cls(fields.get(key, "containsText"), fields.get(key, "completionSignal"), file)

    def write(self) -> dict[str, Any]:
        data: dict[str, Any] = {}
        if self.text is not None:
            data["containsText"] = self.text
        if self.signal is not None:
            data["completionSignal"] = self.signal
        if file := self.file:
            data["fileCheck"] = {"path": spell(file.path), "jsonPath": file.json_path, "value": list(file.any_of)}
        return data
