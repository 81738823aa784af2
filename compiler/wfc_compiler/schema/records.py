"""The shapes of mappings whose keys are known."""

from collections.abc import Mapping
from itertools import combinations
from typing import Literal, NamedTuple

from wfc_compiler.diagnostics.rule import Finding, either, nearest, quote, respell
from wfc_compiler.schema.shape_rules import FORBIDDEN_KEY, MISSING_FIELD, UNKNOWN_KEY, WFC_ONLY
from wfc_compiler.schema.shapes import Choice, Reading, Schema, Shape
from wfc_compiler.syntax.source import Value

IGNORE_KEY = "x-wfc-ignore"
_PRIVATE = ("_", "$", "x-")
_RENAME = "to use it, rename the file from NAME.workflow.yaml to NAME.wfc.yaml, or likewise for JSON"


class Field(NamedTuple):
    shape: Shape
    description: str
    required: bool = False
    wfc_only: bool = False  # Kiro's dialect lacks it. On a `type`, that goes for the whole kind of node.
    synonyms: tuple[str, ...] = ()  # What other tools call it.


class Record:
    """A mapping with known keys.

    `others` says what becomes of any other key, where `private` refuses all but those such as `x-note`. `forbidden`
    keys are errors, and `misplaced` ones are like any other; both give the advice. `foreign` keys are errors that only
    the other dialect cures. At least one of `any_of` must be set, and at most one of `exclusive`.
    """

    def __init__(
        self,
        label: str,
        fields: Mapping[str, Field],
        *,
        others: Literal["warn", "refuse", "private", "keep"] = "warn",
        tolerated: tuple[str, ...] = (),
        forbidden: Mapping[str, str] | None = None,
        misplaced: Mapping[str, str] | None = None,
        any_of: tuple[str, ...] = (),
        exclusive: tuple[str, ...] = (),
        foreign: tuple[str, ...] = (),
    ) -> None:
        self.label, self.fields, self.others, self.tolerated = label, fields, others, tolerated
        synonyms = {other: f"write `{key}`" for key, field in fields.items() for other in field.synonyms}
        self.forbidden, self.misplaced = forbidden or {}, {**synonyms, **(misplaced or {})}
        self.any_of, self.exclusive, self.foreign = any_of, exclusive, foreign
        self.required = tuple(key for key, field in fields.items() if field.required)
        self.needs = [(key,) for key in self.required] + ([any_of] if any_of else [])

    def for_kiro(self, foreign: tuple[str, ...]) -> "Record":
        """Without the fields that are wfc's own. Those that are not `foreign` warn, as any unknown key does."""
        fields = {key: field for key, field in self.fields.items() if not field.wfc_only}
        any_of = tuple(key for key in self.any_of if key in fields)
        if len(any_of) == 1:
            fields[any_of[0]], any_of = fields[any_of[0]]._replace(required=True), ()
        return Record(
            self.label,
            fields,
            others=self.others,
            tolerated=self.tolerated,
            forbidden=self.forbidden,
            misplaced={**self.misplaced, **{key: _RENAME for key in self.fields if key not in fields}},
            any_of=any_of,
            exclusive=tuple(key for key in self.exclusive if key in fields),
            foreign=foreign,
        )

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if not isinstance(value.data, dict):
            keys = ", ".join(map(quote, self.required or self.fields))
            reading.mistyped(value, name, "a mapping", f"{self.label} has keys such as {keys}")
            return None
        outer = reading.ignored
        if IGNORE_KEY in value.data:
            reading.ignored |= ignored_codes(value).keys()
        meant = self._find_needed(value, reading)
        entries = {}
        for key in value.keys:
            item, known = value.data[key.data], meant.get(key.data, key.data)
            if field := self.fields.get(known):
                if read := field.shape.read(item, f"`{known}`", reading):
                    entries[known] = read
            elif self._keeps(key, value, reading):
                entries[known] = item
        if len(rivals := [key for key in self.exclusive if key in value.data][:2]) == 2:
            first, second = sorted(map(value.key_span, rivals))
            message = f"{self.label} takes {either(rivals)}, not both"
            reading.findings.append(Finding(FORBIDDEN_KEY, second, message, "keep one", ((first, "the other one"),)))
        reading.ignored = outer
        return Value(entries, *value.span, value.keys)

    def _find_needed(self, value: Value, reading: Reading) -> dict[str, str]:
        """Reports missing fields. Returns the keys that are misspellings of them, to be read as what was meant."""
        meant: dict[str, str] = {}
        for choices in self.needs:
            if not value.data.keys().isdisjoint(choices):
                continue
            if any(f"`{choices[0]}`" in advice for key, advice in self.forbidden.items() if key in value.data):
                continue  # That advice already says to add it.
            message = f"{self.label} needs {either(choices)}"
            known = {*self.fields, *meant, *self.foreign, *self.misplaced}
            strays = [key for key in value.data if key not in known]
            for wanted in choices:
                if stray := nearest(wanted, strays):
                    meant[stray] = wanted
                    reading.report(
                        MISSING_FIELD,
                        value.key_span(stray),
                        message,
                        respell(stray, (wanted,), fixed=True) or f"did you mean `{wanted}`?",
                    )
                    break
            else:
                span = value.keys[0].span if value.keys else value.span
                help = f"add `{choices[0]}`: {self.fields[choices[0]].description}"
                reading.report(MISSING_FIELD, span, message, help if len(choices) == 1 else "add one of them")
                reading.rejected += [value.data[stray] for stray in strays]
        return meant

    def _keeps(self, key: Value, mapping: Value, reading: Reading) -> bool:
        name, item = key.data, mapping.data[key.data]
        unset = (known for known in self.fields if known not in mapping.data)
        if name in self.foreign:
            reading.report(WFC_ONLY, key.span, f"Kiro's format has no {quote(name)}, and Kiro would drop it", _RENAME)
            reading.rejected.append(item)
            return False
        is_forbidden = name in self.forbidden or self.others == "refuse"
        if not is_forbidden and (name.startswith(_PRIVATE) or name in self.tolerated):
            return self.others == "keep" or name == IGNORE_KEY
        if not is_forbidden and self.others == "keep" and name not in self.misplaced:
            return True
        advice = self.forbidden.get(name) or self.misplaced.get(name) or respell(name, unset, fixed=True)
        if not is_forbidden and self.others != "private":
            help = advice or f"remove it, or name it {quote('x-' + name)}"
            reading.report(UNKNOWN_KEY, key.span, f"{quote(name)} is not a key of {self.label}", help)
            return self.others == "keep"
        help = advice or f"use only {', '.join(map(quote, self.fields))}"
        reading.report(FORBIDDEN_KEY, key.span, f"{self.label} cannot have {quote(name)}", help)
        reading.rejected.append(item)
        return False

    def schema(self) -> Schema:
        properties = {
            key: field.shape.schema() | {"description": field.description} for key, field in self.fields.items()
        }
        refused = dict.fromkeys((*self.forbidden, *self.foreign), False)
        schema: Schema = {"type": "object", "properties": properties | refused}
        if self.required:
            schema["required"] = [*self.required]
        if self.others in ("refuse", "private"):
            schema["additionalProperties"] = False
        if self.others == "private":
            schema["patternProperties"] = {"^([_$]|x-)": True}
        if self.any_of:
            schema["anyOf"] = [{"required": [key]} for key in self.any_of]
        if pairs := [{"required": [*pair]} for pair in combinations(self.exclusive, 2)]:
            schema["not"] = pairs[0] if len(pairs) == 1 else {"anyOf": pairs}
        return schema


class Variants:
    """Records told apart by the value of `tag`. `other` reads those with a value that is not listed.

    `foreign` values belong to the other dialect.
    """

    def __init__(
        self,
        label: str,
        tag: str,
        cases: Mapping[str, "Record | Variants"],
        other: Record | None = None,
        hints: Mapping[str, str] | None = None,
        foreign: tuple[str, ...] = (),
    ) -> None:
        self.label, self.tag, self.cases, self.other, self.foreign = label, tag, cases, other, foreign
        self.choice = Choice(*cases, hints=hints)
        self.required: tuple[str, ...] = other.required if other else (tag,)
        self.needs: list[tuple[str, ...]] = other.needs if other else [(tag,)]

    def for_kiro(self, foreign_keys: tuple[str, ...]) -> "Variants":
        records = {case: shape for case, shape in self.cases.items() if isinstance(shape, Record)}
        foreign = tuple(case for case, record in records.items() if record.fields["type"].wfc_only)
        cases = {case: shape.for_kiro(foreign_keys) for case, shape in self.cases.items() if case not in foreign}
        other = self.other and self.other.for_kiro(foreign_keys)
        return Variants(self.label, self.tag, cases, other, self.choice.hints, foreign)

    def record_for(self, value: Value) -> Record | None:
        """The record that a mapping is read as, if its tags say."""
        tag = value.data.get(self.tag)
        case = self.cases.get(tag.data) if tag and isinstance(tag.data, str) else None
        return case.record_for(value) if isinstance(case, Variants) else case or self.other

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if not isinstance(value.data, dict):
            reading.mistyped(value, name, "a mapping", f"{self.label} has a `{self.tag}`: {self.choice.label}")
            return None
        if record := self.record_for(value):
            return record.read(value, name, reading)
        if (tag := value.data.get(self.tag)) and tag.data in self.foreign:
            reading.report(WFC_ONLY, tag.span, f"Kiro's format has no {quote(tag.data)} node", _RENAME)
            reading.rejected.append(value)
            return None
        return self._guess(value, name, reading)

    def _guess(self, value: Value, name: str, reading: Reading) -> Value | None:
        """Reports a bad tag, then reads the rest as the case that its other keys fit, if they fit one."""
        written = self.tag if self.tag in value.data else nearest(self.tag, value.data)
        keys = {self.tag, *value.data}
        fitting = [case for case, shape in self.cases.items() if all(map(keys.intersection, shape.needs))]
        guess = max(fitting, key=lambda case: len(self.cases[case].needs), default=None)
        if written == self.tag:
            self.choice.read(value.data[written], f"`{self.tag}`", reading)
        else:
            span = value.key_span(written) if written else value.keys[0].span if value.keys else value.span
            help = f"write `{self.tag}: {guess}`" if guess else f"set it to {self.choice.label}"
            help = f"capitals matter: {help}" if written and written.lower() == self.tag else help
            reading.report(MISSING_FIELD, span, f"{self.label} needs `{self.tag}`", help)
        if guess is None:
            reading.rejected.append(value)
            return None
        entries = value.data | {self.tag: Value(guess, *value.span)}
        kept = (Value(self.tag, *value.span), *(key for key in value.keys if key.data != written))
        return self.cases[guess].read(Value(entries, *value.span, kept), name, reading)

    def schema(self) -> Schema:
        def tagged(*cases: str) -> Schema:
            return {"properties": {self.tag: {"enum": [*cases]}}, "required": [self.tag]}

        branches = [{"if": tagged(case), "then": shape.schema()} for case, shape in self.cases.items()]
        if self.other:
            return {"type": "object", "allOf": [*branches, {"if": tagged(*self.cases), "else": self.other.schema()}]}
        return {"type": "object", **tagged(*self.cases), "allOf": branches}


def ignored_codes(record: Value) -> dict[str, Value]:
    """The codes that a record silences, given as a list or singly."""
    given = record.data.get(IGNORE_KEY)
    items = [] if given is None else given.data if isinstance(given.data, list) else [given]
    return {str(item.plain()): item for item in items}
