import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.diagnostics.rule import Finding, Rule
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "unapproved-continue",
    "warning",
    "wfc",
    "Steps run after a review loop even if the review never passed.",
    "With `onMaxIterations: continue` a loop that runs out looks the same as one that was approved. A loop counts as "
    "a review if its condition, id or agents speak of reviews or approval. Nothing is reported if the next step is "
    "told of the marker or the stop file, reads a typed value of the loop, or is an approval.",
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
        actors = (p for p in outline.all_places if isinstance(p.node, ir.Step | ir.RunNode | ir.Approval))
        later = next((actor for actor in actors if place.happens_before(actor)), None)
        if not later or not re.search(_REVIEW, str(clues)) or _asks_or_tests(outline, place, later):
            continue
        prompt = spell(later.node.prompt) if isinstance(later.node, ir.Step) else ""
        if not any(verdict and verdict in prompt for verdict in verdicts):
            message = f"if {place.name} reaches its cap, {later.name} runs without approval"
            related = later.span(), "runs either way"
            yield place.finding(RULE, place.span("onMaxIterations"), message, "use `pause` or `abort`", related)


def _asks_or_tests(outline: Outline, loop: Place, later: Place) -> bool:
    """Whether `later` is a person's to decide, or it or a node around it reads a typed value from the loop."""
    uses = (use for use in outline.reads if use.form == "expression" and loop.happens_before(use.place))
    reads_loop = any(use.place.holds(later) and any(map(loop.holds, outline.producers(use))) for use in uses)
    return reads_loop or isinstance(later.node, ir.Approval)
