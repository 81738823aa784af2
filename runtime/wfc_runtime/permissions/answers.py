"""What a person's answer covers."""

from collections.abc import Sequence

from wfc_runtime.messages import Access, Answer
from wfc_runtime.permissions.judgement import ALLOW, Judgement
from wfc_runtime.permissions.rules import Rule


def covers(answer: Answer, access: Access) -> bool:
    asked = answer.access
    if (asked.capability, asked.subject) != (access.capability, access.subject):
        return False
    same_call = (asked.arguments, asked.diff) == (access.arguments, access.diff)
    return same_call or answer.scope == "prefix" or not answer.allowed


def by_answer(answers: Sequence[Answer], access: Access) -> Judgement | None:
    for answer in reversed(answers):
        if covers(answer, access):
            return ALLOW if answer.allowed else Judgement("deny", "the person following the run said no")
    return None


def prefix_rules(answers: Sequence[Answer]) -> list[Rule]:
    """They count as `allow` rules, so `rm *` never lifts a rule that asks about `rm -rf *`."""
    granted = (answer.access for answer in answers if answer.allowed and answer.scope == "prefix")
    return [Rule(access.capability, "allow", access.prefixes) for access in granted]
