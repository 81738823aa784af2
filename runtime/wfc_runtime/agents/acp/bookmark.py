"""What a run keeps between a step's turns."""

import msgspec
from msgspec import Struct

from wfc_runtime.messages import Usage


class Bookmark(Struct, frozen=True, omit_defaults=True):
    """An agent session, and how much of its use has been counted: agents report a session's total, not a turn's."""

    session: str
    tokens: int = 0
    cost: float = 0.0
    throttles: int = 0  # How many turns in a row the provider has turned away.
    backend: str | None = None  # Whose session it is. 0.1.0 had no fallbacks, and did not say.

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def read(cls, text: str) -> "Bookmark":
        if text.startswith("{"):
            return msgspec.json.decode(text, type=cls)
        session, *counted = text.rsplit("\t", 2)  # As 0.1.0 stored it.
        return cls(session, int(counted[0]), float(counted[1])) if counted else cls(session)

    def use_since(self, earlier: "Bookmark") -> Usage:
        tokens = self.tokens - earlier.tokens
        # A total that went down has started again from zero.
        cost = self.cost - earlier.cost if self.cost >= earlier.cost else self.cost
        # Agents report nothing, or zero, for a model whose price they do not know.
        known = cost > 0 or (self.cost > 0 and not tokens)
        return Usage(tokens, cost) if known else Usage(tokens, unpriced=1)
