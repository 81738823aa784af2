"""What a run keeps between a step's turns."""

from msgspec import Struct

from wfc_runtime.messages import Usage


class Bookmark(Struct, frozen=True):
    """An agent session, and how much of its use has been counted: agents report a session's total, not a turn's."""

    session: str
    tokens: int = 0
    cost: float = 0.0

    def __str__(self) -> str:
        return f"{self.session}\t{self.tokens}\t{self.cost}" if self.tokens or self.cost else self.session

    @classmethod
    def read(cls, text: str) -> "Bookmark":
        session, *counted = text.rsplit("\t", 2)
        return cls(session, int(counted[0]), float(counted[1])) if counted else cls(session)

    def use_since(self, earlier: "Bookmark") -> Usage:
        tokens = self.tokens - earlier.tokens
        # A total that went down has started again from zero.
        cost = self.cost - earlier.cost if self.cost >= earlier.cost else self.cost
        # Agents report nothing, or zero, for a model whose price they do not know.
        known = cost > 0 or (self.cost > 0 and not tokens)
        return Usage(tokens, cost) if known else Usage(tokens, unpriced=1)
