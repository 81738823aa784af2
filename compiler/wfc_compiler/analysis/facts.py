"""What is known to be true wherever a node runs: the `when`s around it, and the cases that it is in.

Each fact narrows the values that one expression can have. That is enough to see that two nodes are under the same
condition, however it was spelled, and it never claims what might be false.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from wfc_compiler import ir
from wfc_compiler.analysis.recipe_types import RecipeTypes
from wfc_compiler.values import expressions as e
from wfc_compiler.values.evaluate import evaluate
from wfc_compiler.values.types import as_text

Key = tuple[bool, str]  # A value: whether it is text, and how it is written.


class Claim(NamedTuple):
    """`subject` is one of `values`; or unless `among`, none of them."""

    subject: e.Expression
    values: frozenset[Key]
    among: bool


class Facts:
    def __init__(self, types: RecipeTypes) -> None:
        self._types = types
        self._allowed: dict[str, frozenset[Key]] = {}
        self._excluded: dict[str, frozenset[Key]] = {}

    def assume(self, condition: e.Expression, truth: bool = True) -> None:
        match condition:
            case e.Negation(inner):
                self.assume(inner, not truth)
            case e.Junction(operator, operands) if (operator == "and") == truth:
                for operand in operands:
                    self.assume(operand, truth)
            case _:
                self._add(_claim(condition, truth))

    def assume_case(self, switch: ir.Switch, block: int) -> None:
        self._add(self._case_claim(switch, block))

    def imply(self, condition: e.Expression, truth: bool = True) -> bool:
        """Whether `condition` is sure to come out as `truth`."""
        match condition:
            case e.Negation(inner):
                return self.imply(inner, not truth)
            case e.Junction(operator, operands):
                combine = all if (operator == "and") == truth else any
                if combine(self.imply(operand, truth) for operand in operands):
                    return True
        return self._holds(_claim(condition, truth))

    def rule_out_case(self, switch: ir.Switch, block: int) -> bool:
        claim = self._case_claim(switch, block)
        return self._holds(claim._replace(among=not claim.among))

    def _case_claim(self, switch: ir.Switch, block: int) -> Claim:
        on = self._types.type_of(switch.on)
        keys = [(on is not None and on.kind == "string", case) for case in switch.cases]
        if block < len(keys):
            return Claim(switch.on, frozenset({keys[block]}), among=True)
        return Claim(switch.on, frozenset(keys), among=False)

    def _add(self, claim: Claim) -> None:
        if not all(map(_is_steady, e.references_in(claim.subject))):
            return
        name = repr(claim.subject)
        if claim.among:
            self._allowed[name] = self._allowed.get(name, claim.values) & claim.values
        else:
            self._excluded[name] = self._excluded.get(name, frozenset()) | claim.values

    def _holds(self, claim: Claim) -> bool:
        name = repr(claim.subject)
        excluded = self._excluded.get(name, frozenset())
        possible = self._allowed[name] if name in self._allowed else self._every_value(claim.subject)
        if possible is None:
            return not claim.among and claim.values <= excluded
        possible -= excluded
        return possible <= claim.values if claim.among else possible.isdisjoint(claim.values)

    def _every_value(self, subject: e.Expression) -> frozenset[Key] | None:
        try:
            return _keys([evaluate(subject, _nothing_is_known)])
        except (KeyError, TypeError):  # It reads something, or holds a mistake that another check reports.
            pass
        if (value_type := self._types.type_of(subject)) and value_type.choices:
            return _keys(value_type.choices)
        return None


def _nothing_is_known(reference: e.Reference) -> Any:
    raise KeyError(reference)  # Not `Absent`, which a `??` would take for an answer.


def _is_steady(reference: e.Reference) -> bool:
    """Whether it has the same value for every node that may read it."""
    if isinstance(reference, e.NodeValue):
        return reference.name != "terminal"
    return not isinstance(reference, e.Previous | e.Artifact)


def _claim(condition: e.Expression, truth: bool) -> Claim:
    match condition:
        case e.Comparison("==" | "!=" as operator, subject, e.Constant(value)) | e.Comparison(
            "==" | "!=" as operator, e.Constant(value), subject
        ) if not isinstance(value, list | dict):
            return Claim(subject, _keys([value]), among=(operator == "==") == truth)
        case e.Comparison("in", subject, e.ListValue(items)):
            values = [item.value for item in items if isinstance(item, e.Constant)]
            if len(values) == len(items):
                return Claim(subject, _keys(values), among=truth)
    return Claim(condition, _keys([truth]), among=True)


def _keys(values: Iterable[Any]) -> frozenset[Key]:
    return frozenset((isinstance(value, str), as_text(value)) for value in values)
