"""How a person names part of a run: `review`, `review#2.1` for one iteration, `review#2.1@3` for one attempt."""

import re
from collections.abc import Container

from msgspec import Struct

_SUFFIX = re.compile(r"(?:#(?P<iterations>[0-9]{1,6}(?:\.[0-9]{1,6})*))?(?:@(?P<attempt>[0-9]{1,6}))?")


class NodeRef(Struct, frozen=True):
    id: str
    iterations: tuple[int, ...] = ()  # Of the loops around it, outermost first. A loop's own may follow those.
    attempt: int | None = None

    def __str__(self) -> str:
        iterations = f"#{'.'.join(map(str, self.iterations))}" if self.iterations else ""
        return self.id + iterations + ("" if self.attempt is None else f"@{self.attempt}")

    def covers(self, iterations: tuple[int, ...]) -> bool:
        """Whether these iterations are among those that it names. It names all that it is silent about."""
        return iterations[: len(self.iterations)] == self.iterations


def parse_ref(text: str, ids: Container[str]) -> NodeRef:
    """An id can be any text, so the longest of `ids` that fits wins. If none does, all of `text` is the id."""
    for cut in (len(text), text.rfind("@"), text.rfind("#")):
        if cut > 0 and text[:cut] in ids and (suffix := _SUFFIX.fullmatch(text[cut:])):
            iterations = tuple(map(int, suffix["iterations"].split("."))) if suffix["iterations"] else ()
            return NodeRef(text[:cut], iterations, int(suffix["attempt"]) if suffix["attempt"] else None)
    return NodeRef(text)
