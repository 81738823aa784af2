import posixpath
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "shared-artifact-path",
    "warning",
    "wfc",
    "Parallel branches declare the same artifact path.",
    "The branches run at once in one workspace, so one overwrites the other's file.",
    example="""\
name: demo
steps:
  - type: parallel
    id: both
    joinPolicy: all
    branches:
      - {type: step, id: style, agent: wf-planner, prompt: Check the style., artifacts: {style: notes.md}}
      - {type: step, id: safety, agent: wf-planner, prompt: Check for unsafe code., artifacts: {safety: notes.md}}
""",
    fix=("safety: notes.md", "safety: safety.md"),
)


def check(outline: Outline) -> Iterator[Finding]:
    declared: dict[str, dict[Place, str]] = {}
    for place, step in outline.each(ir.Step):
        for name, path in step.artifacts.items():
            if not path or ir.Previous() in path:  # That means something else in each branch.
                continue
            others = declared.setdefault(posixpath.normpath(spell(path)), {})
            if rival := next((other for other in others if isinstance(place.fork(other).node, ir.Parallel)), None):
                message = f"{place.name} and {rival.name} may write {quote(spell(path))} at the same time"
                related = rival.span("artifacts", others[rival]), "also declared here"
                yield place.finding(
                    RULE, place.span("artifacts", name), message, "give each branch its own file", related
                )
            others[place] = name
