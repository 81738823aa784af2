from collections.abc import Iterator

from wfc_compiler.analysis import scope
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "out-of-scope",
    "error",
    "wfc",
    "A value is read from somewhere that cannot see it.",
    "An item, and every value made for it, is seen only inside its `forEach`. `ID.iteration` is seen inside its loop, "
    "a try's `status` and `error` in its `onFailure` and `finally`, and `last.ID` inside a `repeat` that holds `ID`.",
    example="""\
name: demo
steps:
  - type: forEach
    id: each
    items: [api, web]
    as: part
    maxItems: 2
    steps:
      - {type: step, id: audit, agent: wf-planner, prompt: "Audit {{part}}"}
  - {type: step, id: report, agent: wf-coder, prompt: "Sum up {{audit.output}}"}
""",
    fix=("{{audit.output}}", "{{each.items}}"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    if outline.recipe.dialect == "kiro":
        return
    for use in outline.reads:
        producers = [place for place in outline.producers(use) if scope.provides(place, use.reference)]
        objections = [scope.out_of_scope(use, producer) for producer in producers]
        if objections and all(objections) and (first := objections[0]):
            yield outline.finding(RULE, use, *first, (producers[0].span(), "declared here"))
    for place, key, condition in outline.conditions():
        for watch in outline.named.get(condition.terminal or "", ()):
            if objection := scope.hidden_in_items(place, watch):
                yield place.finding(RULE, place.span(key), *objection, (watch.span(), "declared here"))
