"""Rules, and how they are written."""

from typing import Literal, cast, get_args

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.messages import TOOL_CAPABILITIES, Capability

Effect = Literal["allow", "ask", "deny"]
FILE_CAPABILITIES: tuple[Capability, ...] = ("fs_read", "fs_write")


class Rule(Struct, frozen=True, omit_defaults=True):
    """With no `match` it covers the whole capability."""

    capability: Capability
    effect: Effect
    match: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    source: str = ""  # Where it was set, in words for a message.
    syntax: Literal["glob", "regex", "gitignore"] = "glob"  # Kiro's settings use all three.
    from_kiro: bool = False  # From settings that Kiro itself obeys, and that never open a protected file there.

    @property
    def restricts(self) -> bool:
        return self.effect != "allow"

    @property
    def covers_all(self) -> bool:
        matches_all = self.match is None or any(set(pattern) == {"*"} for pattern in self.match)
        return matches_all and not self.exclude and self.syntax == "glob"

    def __str__(self) -> str:
        only = f":{self.match[0]}" if self.match and len(self.match) == 1 else ""
        named = (
            f"the rule `{self.effect} {self.capability}{only}`" if only or not self.match else f"a `{self.effect}` rule"
        )
        return f"{named} in {self.source}" if self.source else named


# `--allow-all` leaves the sandbox's network as it is, since it lets every command run outside the sandbox.
EVERYTHING = tuple(Rule(capability, "allow") for capability in TOOL_CAPABILITIES)


RULE_FORM = (
    f"write CAPABILITY or CAPABILITY:PATTERN, such as 'shell:npm test*', with one of {', '.join(get_args(Capability))}"
)


def parse_rule(text: str, effect: Effect) -> Rule:
    """From `CAPABILITY:PATTERN`, or a bare capability."""
    capability, colon, pattern = (part.strip() for part in text.partition(":"))
    if capability not in get_args(Capability) or (colon and not pattern):
        raise Refusal(f"`{text}` is not a permission rule; {RULE_FORM}", code="invalid_settings")
    return Rule(cast(Capability, capability), effect, (pattern,) if pattern else None)
