"""What a rule is, and what it reports."""

import difflib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Literal, Protocol

from msgspec import Struct

Severity = Literal["error", "warning", "note"]
Span = tuple[int, int]  # Offsets into a source's text.
NOWHERE: Span = (0, 0)
MAX_PER_RULE = 100  # Findings that are shown for one file.
_MAX_CANDIDATES = 200  # Comparing spellings is slow, and a file may hold any number of names.


class Rule(Struct, frozen=True):
    """The one source of `wfc explain`, of the rule reference and of the rule's two fixtures."""

    code: str
    severity: Severity
    origin: Literal["Kiro", "wfc"]
    summary: str
    explanation: str
    example: str  # A document that breaks this rule and no other.
    fix: tuple[str, str]  # Replacing the first with the second makes the example clean.
    suffix: Literal["workflow", "wfc"] = "workflow"  # Of the example's file, which sets its dialect.
    files: dict[str, str] = {}  # Any that the example names, by their paths.


class SourceText(Protocol):
    """A file, as far as placing a finding in it goes."""

    name: str
    text: str

    def position(self, offset: int) -> tuple[int, int]: ...


class Suggestion(Struct, frozen=True):
    """Help that a program can follow: within the finding's span, write `right` in place of `wrong`."""

    text: str
    wrong: str | None  # None for the whole span.
    right: str
    certain: bool = False  # Nothing else can have been meant, so `validate --fix` does it.

    def __str__(self) -> str:
        return self.text


Help = str | Suggestion


class Finding(Struct, frozen=True):
    rule: Rule
    span: Span
    message: str
    help: Help
    related: tuple[tuple[Span, str], ...] = ()
    silenced: bool = False
    source: SourceText | None = None  # Where `span` is, if not in the file being checked. `related` stays there.
    cause: str | None = None  # A rule's findings with the same cause are shown as one.


class Unreadable(Exception):
    """Text that cannot be parsed any further."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


def quote(text: str) -> str:
    """A user's text, fit to stand in a message. Blanks stay visible, since one may be the mistake."""
    shown = text if len(text) <= 80 else f"{text[:79]}…"
    return "`" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown) + "`"


def either(words: Iterable[str]) -> str:
    *others, last = map(quote, words)
    return f"{', '.join(others)} or {last}" if others else last


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def nearest(word: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    spellings = {candidate[:100].casefold(): candidate for candidate in islice(known, _MAX_CANDIDATES)}
    matches = difflib.get_close_matches(word[:100].casefold(), spellings, n=1, cutoff=likeness)
    return spellings[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], otherwise: Help) -> Help:
    return respell(word, known) or otherwise


def respell(word: str, known: Iterable[str], *, fixed: bool = False) -> Suggestion | None:
    """With `fixed`, the known words are all that there can be, so a very close one is certain if it is the only one."""
    words = list(islice(known, _MAX_CANDIDATES))
    alike = [candidate for candidate in words if _letters(candidate) == _letters(word)]
    if (match := alike[0] if alike else nearest(word, words)) is None:
        return None
    if fixed and not alike:
        alike = difflib.get_close_matches(word[:100], words, cutoff=0.85)
    text = f"{'capitals matter: ' if match.casefold() == word.casefold() else ''}did you mean {quote(match)}?"
    return Suggestion(text, word, match, certain=alike == [match])


def _letters(word: str) -> str:
    return word[:100].casefold().replace("_", "").replace("-", "")


def why_not_ignorable(code: str, rules: Mapping[str, Rule]) -> tuple[str, Help] | None:
    """What is wrong with silencing `code`, and what to do about it."""
    if code not in rules:
        return f"no rule has the code {quote(code)}", did_you_mean(code, rules, "`wfc explain` lists the codes")
    if rules[code].severity == "error":
        return f"{quote(code)} is an error, which cannot be silenced", "remove it from the list"
    return None
