from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, did_you_mean, quote

RULE = Rule(
    "not-a-watch",
    "error",
    "Kiro",
    "`ID.terminal` does not name a watch.",
    "Only a watch has a terminal result. It may stand anywhere in the recipe.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopWhen: fix.terminal
    steps:
      - {type: watch, id: ci, handler: command, idleTimeoutSec: 600, config: {command: ./poll}}
      - {type: step, id: fix, agent: wf-coder, prompt: "Deal with {{ci.output}}"}
""",
    fix=("fix.terminal", "ci.terminal"),
)


def check(outline: Outline) -> Iterator[Finding]:
    watches = [watch.id for _, watch in outline.each(ir.Watch, included=True) if watch.id]
    for place, key, condition in outline.conditions():
        id = condition.terminal
        if id is None or id in watches or outline.was_rejected(id):
            continue
        help = (
            f"name a watch, such as {quote(watches[0])}" if watches else "use `{{ID.output}} contains TEXT` for a step"
        )
        if named := outline.named.get(id):
            message = f"{quote(id)} is {named[0].kind}, and only a watch can be terminal"
            yield place.finding(RULE, place.span(key), message, help, (named[0].span(), "declared here"))
        else:
            message = f"{place.name} waits for {quote(id)}, and no watch has that id"
            yield place.finding(RULE, place.span(key), message, did_you_mean(id, watches, help))
