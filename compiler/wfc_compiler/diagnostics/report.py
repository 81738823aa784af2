"""Findings as users see them: placed in their file, and written as text, JSON, GitHub annotations or SARIF."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct, structs

from wfc_compiler.diagnostics.fixes import Fix, fix_for
from wfc_compiler.diagnostics.rule import MAX_PER_RULE, NOWHERE, Finding, Rule, Severity, SourceText, Span
from wfc_compiler.text import inert

_CONTEXT = 60  # Characters of a long line that are shown on each side of the marked text.
_MORE_PLACES = 3  # That are shown of one cause.
_SARIF_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "margin": "1;34", "bold": "1"}


class Location(Struct, frozen=True):
    """A stretch of a file. Lines and columns count characters from 1, and the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int
    excerpt: tuple[str, str, str]  # The first line: before the marked text, that text, and after it.


class Label(Location, frozen=True):
    file: str
    message: str


class Diagnostic(Location, frozen=True):
    file: str
    severity: Severity
    code: str
    message: str
    help: str
    related: tuple[Label, ...] = ()
    fix: Fix | None = None


def diagnose(source: SourceText, findings: Iterable[Finding], ignored: Iterable[str] = ()) -> tuple[Diagnostic, ...]:
    """The findings that are worth showing, in the file's order. Errors cannot be ignored."""
    ignored = set(ignored)
    counts: Counter[str] = Counter()
    shown: dict[tuple[str, Span, str], Finding] = {}  # An alias can bring the same mistake up many times.
    for finding in findings:
        rule = finding.rule
        quiet = finding.silenced or rule.code in ignored or finding.span == NOWHERE
        if (rule.severity == "error" or not quiet) and counts[rule.code] < MAX_PER_RULE:
            key = _other_file(finding), finding.span, finding.message
            counts[rule.code] += key not in shown
            shown[key] = finding
    ordered = sorted(_blame_quotes(list(shown.values())), key=lambda finding: (_other_file(finding), finding.span[0]))
    by_cause: dict[object, list[Finding]] = {}
    for number, finding in enumerate(ordered):
        cause = number if finding.cause is None else (_other_file(finding), finding.rule.code, finding.cause)
        by_cause.setdefault(cause, []).append(finding)
    return tuple(_place(source, findings) for findings in by_cause.values())


def _other_file(finding: Finding) -> str:
    return finding.source.name if finding.source else ""


def _blame_quotes(findings: list[Finding]) -> list[Finding]:
    """Where curly quotes cause a second finding, the two become one."""
    for quotes in [finding for finding in findings if finding.rule.code == "smart-quotes"]:
        for index, other in enumerate(findings):
            if other is not quotes and not other.source and quotes.span[0] <= other.span[0] < quotes.span[1]:
                findings[index] = structs.replace(other, help=quotes.help)
                findings.remove(quotes)
                break
    return findings


def _place(source: SourceText, findings: list[Finding]) -> Diagnostic:
    """One diagnostic for findings that have one cause."""
    first, *others = findings
    rule, home = first.rule, first.source or source
    related = [Label(*_mark(source, span), source.name, text) for span, text in first.related if span != NOWHERE]
    related += [Label(*_mark(home, other.span), home.name, "and here") for other in others[:_MORE_PLACES]]
    message = first.message + (f" ({len(findings)} times)" if len(others) > _MORE_PLACES else "")
    fix = fix_for(home.text, findings)
    return Diagnostic(
        *_mark(home, first.span), home.name, rule.severity, rule.code, message, str(first.help), tuple(related), fix
    )


def _mark(source: SourceText, span: Span) -> tuple[int, int, int, int, tuple[str, str, str]]:
    text = source.text
    start = min(span[0], len(text.rstrip("\n")))
    end = start + (len(text[start : span[1]].rstrip()) or 1)
    line, column = source.position(start)
    before = text[start - min(column - 1, _CONTEXT) : start]
    rest = text[start : start + 3 * _CONTEXT].partition("\n")[0]
    marked = rest[: min(end - start, 2 * _CONTEXT)]
    after = rest[len(marked) :]
    before = f"…{before}" if column - 1 > _CONTEXT else before
    after = f"{after[: _CONTEXT - 1]}…" if len(after) >= _CONTEXT else after
    excerpt = ("", "", "") if span == NOWHERE else (before, marked, after)
    return line, column, *source.position(min(end, len(text))), excerpt


def render_text(diagnostics: Iterable[Diagnostic], colour: bool = False) -> str:
    return "\n\n".join(_render(diagnostic, colour) for diagnostic in diagnostics)


def _render(diagnostic: Diagnostic, colour: bool) -> str:
    def paint(text: str, role: str) -> str:
        return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if colour else text

    marks: list[tuple[Diagnostic | Label, str, str, str]] = [(diagnostic, "^", "", diagnostic.severity)]
    marks += [(label, "-", label.message, "margin") for label in diagnostic.related]
    marks.sort(key=lambda entry: (entry[0].file != diagnostic.file, entry[0].line))
    pad = " " * max(len(str(mark.line)) for mark, *_ in marks)
    lines = [
        paint(f"{diagnostic.severity}[{diagnostic.code}]", diagnostic.severity)
        + paint(f": {inert(diagnostic.message)}", "bold"),
        f"{pad}{paint('-->', 'margin')} {inert(diagnostic.file)}:{diagnostic.line}:{diagnostic.column}",
    ]
    shown, file = None, diagnostic.file
    for mark, pen, label, role in marks:
        if mark.file != file:
            file = mark.file
            lines.append(f"{pad}{paint(':::', 'margin')} {inert(file)}:{mark.line}:{mark.column}")
        before, marked, after = (inert(part).replace("\t", "    ") for part in mark.excerpt)
        if not (text := before + marked + after):
            continue
        if (mark.line, text) != shown:
            lines += [paint(f"{pad} |", "margin"), f"{paint(f'{mark.line:>{len(pad)}} |', 'margin')} {text}".rstrip()]
        shown = mark.line, text
        underline = f"{pen * max(_width(marked), 1)} {inert(label)}".rstrip()
        lines.append(f"{paint(f'{pad} |', 'margin')} {' ' * _width(before)}{paint(underline, role)}")
    return "\n".join([*lines, f"{pad} {paint('=', 'margin')} help: {inert(diagnostic.help)}"])


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def json_document(diagnostics: Iterable[Diagnostic]) -> dict[str, Any]:
    def fields(mark: Location) -> dict[str, Any]:
        return {name: value for name, value in structs.asdict(mark).items() if name not in ("excerpt", "fix")}

    return {"diagnostics": [{"file": d.file} | fields(d) | {"related": [*map(fields, d.related)]} for d in diagnostics]}


def render_github(diagnostics: Iterable[Diagnostic]) -> str:
    """Workflow commands, which GitHub Actions shows beside the lines of a pull request."""

    def escape(text: str, reserved: str) -> str:
        return inert(text).translate({ord(c): f"%{ord(c):02X}" for c in reserved})

    def command(d: Diagnostic) -> str:
        place = {"file": d.file, "line": d.line, "endLine": d.end_line, "title": d.code}
        if d.line == d.end_line:  # GitHub takes columns only within one line, and counts the last one in.
            place |= {"col": d.column, "endColumn": max(d.end_column - 1, d.column)}
        properties = ",".join(f"{name}=" + escape(str(value), "%\n:,") for name, value in place.items())
        lines = [d.message]
        for label in d.related:
            where = f"line {label.line}" if label.file == d.file else f"{label.file}:{label.line}"
            lines.append(f"{where}: {label.message}")
        lines.append(f"help: {d.help}")
        level = "notice" if d.severity == "note" else d.severity
        return f"::{level} {properties}::" + escape("\n".join(lines), "%\n")

    return "\n".join(map(command, diagnostics))


def sarif_document(diagnostics: Sequence[Diagnostic], rules: Iterable[Rule]) -> dict[str, Any]:
    def location(file: str, mark: Location) -> dict[str, Any]:
        uri = Path(file).as_uri() if Path(file).is_absolute() else quote(Path(file).as_posix())
        start = {"startLine": mark.line, "startColumn": mark.column}
        region = start | {"endLine": mark.end_line, "endColumn": mark.end_column}
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}

    def message(text: str) -> dict[str, str]:
        """Square brackets would make a link, and single braces a placeholder."""
        return {"text": text.translate(_SARIF_ESCAPES)}

    descriptions = [
        {
            "id": rule.code,
            "shortDescription": message(rule.summary),
            "fullDescription": message(rule.explanation),
            "help": {"text": f"Run `wfc explain {rule.code}` for an example."},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in rules
    ]
    results = [
        {
            "ruleId": d.code,
            "level": d.severity,
            "message": message(f"{d.message}\nhelp: {d.help}"),
            "locations": [location(d.file, d)],
            "relatedLocations": [
                {"id": number, "message": message(label.message)} | location(label.file, label)
                for number, label in enumerate(d.related)
            ],
        }
        for d in diagnostics
    ]
    tool = {"driver": {"name": "wfc", "rules": descriptions}}
    return {
        "$schema": "https://blue-sea-697d.quartiers047.workers.dev:443/https/docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "columnKind": "unicodeCodePoints", "results": results}],
    }
