from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "shared-folder",
    "warning",
    "wfc",
    "Agents that can edit files work in one folder at the same time.",
    "They overwrite each other, each sees the other's half-made changes, and the loser of an `any` leaves its edits "
    "behind. In a `.wfc` recipe, `isolate: true` gives each branch or item its own copy of the files.",
    example="""\
name: demo
steps:
  - type: parallel
    id: both
    joinPolicy: all
    branches:
      - {type: step, id: api, agent: wf-coder, prompt: Add the endpoint.}
      - {type: step, id: web, agent: wf-coder, prompt: Add the page.}
""",
    fix=("joinPolicy: all", "joinPolicy: all\n    isolate: true"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    in_kiro = outline.recipe.dialect == "kiro"
    help = "rename the file to NAME.wfc.yaml and set `isolate: true`" if in_kiro else "set `isolate: true` on it"
    for place, parallel in outline.each(ir.Parallel):
        writers = [] if parallel.isolate else [w for branch in place.children if (w := _first_writer(outline, branch))]
        if len(writers) > 1:
            message = f"{writers[0].name} and {writers[1].name} can edit the same files at once"
            related = ((writer.span("agent"), "can edit files") for writer in writers[:2])
            yield place.finding(RULE, place.span(), message, f"{help}, or run them in turn", *related)
    for place, loop in outline.each(ir.ForEach):
        if loop.concurrency > 1 and not loop.isolate and (writer := _first_writer(outline, place)):
            message = f"{writer.name} can edit the same files for {loop.concurrency} items at once"
            yield place.finding(
                RULE, place.span("concurrency"), message, help, (writer.span("agent"), "can edit files")
            )


def _first_writer(outline: Outline, top: Place) -> Place | None:
    can_write = outline.context.can_write
    return next((p for p in (top, *top.walk()) if isinstance(p.node, ir.Step) and can_write(p.node.agent)), None)
