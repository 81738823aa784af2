"""What the rules make of a request."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from wfc_runtime.permissions.rules import Rule

_STRICTNESS = ("allow", "unmatched", "ask", "deny")


class Judgement(Struct, frozen=True):
    """`unmatched` is for what no rule or default settles. It is asked about, unless a sandbox can hold it."""

    effect: Literal["allow", "unmatched", "ask", "deny"]
    reason: str = ""  # Why it is not allowed, in words for the model.
    prefixes: tuple[str, ...] = ()  # Patterns that would allow it and others like it.


ALLOW = Judgement("allow")


def strictest(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda judgement: _STRICTNESS.index(judgement.effect), default=ALLOW)


def by_rule(rule: Rule, subject: str) -> Judgement:
    return Judgement(rule.effect, f"{subject} falls under {rule}" if rule.restricts else "")
