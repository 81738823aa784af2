"""Gathers refusals, so that a person hears of them all at once."""

import contextlib
from collections.abc import Iterator, Sequence

from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.errors import ErrorCode, Refusal


class InvalidFile(Refusal):
    """A refusal that knows its places in a settings file."""

    def __init__(self, diagnostics: Sequence[Diagnostic], code: ErrorCode) -> None:
        lines = (f"{each.file}:{each.line}:{each.column}: {each.message}; {each.help}" for each in diagnostics)
        super().__init__("\n".join(lines), code)
        self.diagnostics = diagnostics


class Refusals:
    def __init__(self) -> None:
        self.found: list[Refusal] = []

    @contextlib.contextmanager
    def gathering(self, about: str = "") -> Iterator[None]:
        """A refusal ends the block, and is kept. `about` leads its text."""
        try:
            yield
        except _Several as several:
            self.found += several.refusals
        except Refusal as refusal:
            if about:
                refusal.args = (f"{about}: {refusal}",)
            self.found.append(refusal)

    def raise_any(self) -> None:
        distinct = list({str(refusal): refusal for refusal in self.found}.values())
        if distinct:
            raise distinct[0] if len(distinct) == 1 else _Several(distinct)


class _Several(Refusal):
    def __init__(self, refusals: list[Refusal]) -> None:
        super().__init__(
            "\n\n".join((f"{len(refusals)} things are in the way:", *map(str, refusals))), refusals[0].code
        )
        self.refusals = refusals
