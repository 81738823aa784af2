import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.diagnostics.rule import Finding, Rule, Span, quote

RULE = Rule(
    "marker-in-rejection",
    "warning",
    "wfc",
    "A stop marker is part of its own rejection.",
    "Markers are found anywhere in the output, so `NOT APPROVED` contains `APPROVED`, and a rejection stops the loop.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopCondition: {containsText: APPROVED}
    steps:
      - {type: step, id: review, agent: wf-coder, prompt: Review the change. Answer APPROVED or NOT APPROVED.}
""",
    fix=("NOT APPROVED", "REVISE"),
)
_NEGATION = r"\b(?i:(?:not|no|non|never)[ _-]|un|dis|in|non)"


def check(outline: Outline) -> Iterator[Finding]:
    for place, key, condition in outline.conditions():
        marker = condition.contains.text if condition.contains else condition.text
        if not marker:
            continue
        for speaker in _speakers(place, condition):
            if rejection := _find_rejection(outline, speaker, marker):
                text, span, label = rejection
                message = f"the rejection {quote(text)} contains the marker {quote(marker)}, so it matches too"
                help = "choose two answers of which neither contains the other"
                yield place.finding(RULE, place.span(key, "containsText"), message, help, (span, label))


def _speakers(place: Place, condition: ir.Condition) -> list[Place]:
    """The node whose output is tested, if there is one."""
    speakers = [inner for inner in (place, *place.walk()) if ir.has_output(inner.node)]
    if condition.contains:
        return [inner for inner in speakers if ir.Output(inner.node.id) == condition.contains.reference]
    return speakers[-1:]


def _find_rejection(outline: Outline, speaker: Place, marker: str) -> tuple[str, Span, str] | None:
    if not isinstance(speaker.node, ir.Step) or not (prompt := speaker.fields.get("prompt")):
        return None
    pattern = _NEGATION + re.escape(marker[:200])
    if match := re.search(pattern, prompt.data):
        return match[0], outline.source.inside(prompt, *match.span()), "offered here"
    if match := re.search(pattern, outline.instructions(speaker.node)):
        return match[0], speaker.span("agent"), "offered in this agent's prompt"
    return None
