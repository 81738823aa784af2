from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "may-read-loser",
    "warning",
    "wfc",
    "A reference names a branch that may lose an `any`.",
    "The first branch to complete cancels the others. They leave no output or artifact, and whatever reads one fails.",
    example="""\
name: demo
steps:
  - type: parallel
    id: both
    joinPolicy: any
    branches:
      - {type: step, id: quick, agent: wf-planner, prompt: Try a quick fix.}
      - {type: step, id: deep, agent: wf-planner, prompt: Find the root cause.}
  - {type: step, id: report, agent: wf-coder, prompt: "Report on {{deep.output}}"}
""",
    fix=("joinPolicy: any", "joinPolicy: all"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.reads:
        if use.form != "kiro":
            continue
        producers = [place for place in outline.producers(use) if use.can_read(place)]
        races = [above for place in producers for above in place.lineage if _is_race(above, use)]
        if races and not _is_certain(outline.root, producers, use):
            message = f"{use.text} has no value if its branch loses {races[0].name}"
            help = "have every branch declare the same artifact and read that, or join with `all`"
            yield outline.finding(RULE, use, message, help, (races[0].span("joinPolicy"), "the losers are cancelled"))


def _is_race(place: Place, use: Use) -> bool:
    """A reader inside a branch is not at risk: if that branch loses, the reader is cancelled too."""
    return place.is_race and not place.holds(use.place)


def _is_certain(place: Place, producers: list[Place], use: Use) -> bool:
    if place in producers:
        return True
    if not any(map(place.holds, producers)):
        return False
    combine = all if _is_race(place, use) else any
    return combine(_is_certain(child, producers, use) for child in place.children)
