import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "unapproved-continue",
    "warning",
    "wfc",
    "Steps run after a review loop even if the review never passed.",
    "With `onMaxIterations: continue` a loop that runs out looks the same as one that was approved. A loop counts as "
    "a review if its condition, id or agents speak of reviews or approval. Nothing is reported if the next step is "
    "told of the marker or the stop file.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: continue
    stopCondition: {containsText: APPROVED}
    steps:
      - {type: step, id: review, agent: wf-coder, prompt: Review the change. Answer APPROVED or REVISE.}
  - {type: step, id: merge, agent: wf-coder, prompt: Merge the change.}
""",
    fix=("continue", "pause"),
)
_REVIEW = r"(?i)review|approv|verdict|accept|lgtm|sign.?off|verif|audit"


def check(outline: Outline) -> Iterator[Finding]:
    for place, loop in outline.each(ir.Repeat):
        if loop.on_max_iterations != "continue" or not (until := loop.until) or until.terminal:
            continue
        verdicts = [until.text, until.contains and until.contains.text, until.file and spell(until.file.path)]
        steps = [node for node in ir.descendants(loop) if isinstance(node, ir.Step)]
        clues = [loop.id, until, *((step.id, step.agent) for step in steps)]
        later = next(((p, step) for p, step in outline.each(ir.Step) if place.happens_before(p)), None)
        if not later or not re.search(_REVIEW, str(clues)):
            continue
        if not any(verdict and verdict in spell(later[1].prompt) for verdict in verdicts):
            message = f"if {place.name} reaches its cap, {later[0].name} runs without approval"
            related = later[0].span(), "runs either way"
            yield place.finding(RULE, place.span("onMaxIterations"), message, "use `pause` or `abort`", related)
