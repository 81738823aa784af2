"""What `wfc compare` says, as text and as Markdown."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from wfc_compiler.analysis.sessions import Sessions
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.text import one_line
from wfc_runtime.testing.compare.comparison import Comparison, Difference
from wfc_runtime.testing.compare.edits import Edits, FieldEdit, SetEdit
from wfc_runtime.testing.scenarios.writing import dump_scenario, scenario_data

_HEADINGS = {True: "Now possible", False: "No longer possible"}
_MARKS = {"added": "+", "removed": "-", "moved": "!", "changed": "!"}  # As a `diff` block colours them.


class Compared(NamedTuple):
    comparison: Comparison
    old: str | None  # How a scenario names each side. None if there is no such side.
    new: str | None
    first: int = 1  # The number of its first difference.
    note: str | None = None

    def numbered(self, is_new: bool | None = None) -> list[tuple[int, Difference]]:
        differences = enumerate(self.comparison.differences, self.first)
        return [(number, each) for number, each in differences if is_new in (None, each.is_new)]

    def witness(self, difference: Difference) -> dict[str, Any]:
        return scenario_data((self.new if difference.is_new else self.old) or "", difference.witness)


def as_text(compared: Compared) -> str:
    lines = [one_line(compared.comparison.name) + _aside(compared), *_notes(compared)]
    for is_new, heading in _HEADINGS.items():
        if numbered := compared.numbered(is_new):
            lines += ["", heading, *(f"{number:4}  {each.message}" for number, each in numbered)]
    lines += ["", _sessions(*compared.comparison.sessions)]
    for heading, edits in _edit_sections(compared.comparison.edits):
        lines += ["", heading, *(f"  {line}" for line in edits)]
    return "\n".join(lines)


def as_markdown(compared: Compared) -> str:
    """All that comes from a recipe is in a code element, where it cannot link, mention anyone or hide what follows."""
    blocks = [f"### {_code(compared.comparison.name)}{_aside(compared)}"]
    blocks += [_fenced("text", [note]) for note in _notes(compared)]
    for is_new, heading in _HEADINGS.items():
        if numbered := compared.numbered(is_new):
            blocks.append(f"**{heading}**")
        for _, each in numbered:
            witness = _fenced("yaml", dump_scenario(compared.witness(each)).splitlines())
            blocks.append(f"<details><summary>{_code(each.message)}</summary>\n\n{witness}\n\n</details>")
    blocks.append(_sessions(*compared.comparison.sessions))
    for heading, edits in _edit_sections(compared.comparison.edits):
        blocks += [f"**{heading}**", _fenced("diff", edits)]
    return "\n\n".join(blocks)


def _aside(compared: Compared) -> str:
    return " (new)" if compared.old is None else " (deleted)" if compared.new is None else ""


def _notes(compared: Compared) -> list[str]:
    unexplored = compared.comparison.unexplored
    notes = compared.note, unexplored and f"what it can do was not compared, since {unexplored}"
    return [f"note: {note}" for note in notes if note]


def _sessions(old: Sessions, new: Sessions) -> str:
    before, after = (f"{least:,}" + f" to {most:,}" * (most != least) for least, most in (old, new))
    return f"Agent sessions: {after}, {'as before' if old == new else f'from {before}'}"


def _edit_sections(edits: Edits) -> Iterator[tuple[str, list[str]]]:
    nodes = []
    for node in edits.nodes:
        place = "" if node.change in ("changed", "removed") else f": {'now ' * (node.change == 'moved')}{node.place}"
        nodes += [f"{_MARKS[node.change]} {node.type} {quote(node.id)} {node.change}{place}", *_fields(node.fields, 4)]
    sections = {
        "Programs": _members(edits.programs),
        "Agents": _members(edits.agents),
        "Recipe": list(_fields(edits.fields, 0)),
        "Nodes": nodes,
    }
    return ((heading, lines) for heading, lines in sections.items() if lines)


def _members(edit: SetEdit) -> list[str]:
    marked = [*(("+", each) for each in edit.added), *(("-", each) for each in edit.removed)]
    return [f"{mark} {'  ' * bool(n)}{line}" for mark, text in marked for n, line in enumerate(text.split("\n"))]


def _fields(fields: Iterable[FieldEdit], indent: int) -> Iterator[str]:
    for field in fields:
        name, lines = " " * indent + one_line(field.name), field.lines()
        if any(isinstance(side, str) and "\n" in side for side in (field.old, field.new)):
            yield f"  {name}:"
            yield from (f"{line[0]}   {' ' * indent}{line[1:]}".rstrip() for line in lines)
        else:
            yield from (f"{line[0]} {name}: {line[1:]}" for line in lines)


def _code(text: str) -> str:
    """Markdown is read between inline tags, so all punctuation is written as entities."""
    escaped = re.sub(r"[\\`*_\[\]~$|]", lambda match: f"&#{ord(match[0])};", html.escape(one_line(text, 1000)))
    return f"<code>{escaped}</code>"


def _fenced(language: str, lines: Sequence[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
