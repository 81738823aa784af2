from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "duplicate-id",
    "error",
    "Kiro",
    "Two nodes have the same id.",
    "Ids are unique across the whole recipe, whatever the nesting.",
    example="""\
name: demo
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the build.}
  - {type: step, id: fix, agent: wf-coder, prompt: Run the tests.}
""",
    fix=("id: fix, agent: wf-coder, prompt: Run", "id: test, agent: wf-coder, prompt: Run"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for first, *later in outline.named.values():
        for place in later:
            message = f"the id {place.name} is already taken"
            yield place.finding(
                RULE, place.span(), message, "give each node its own id", (first.span(), "first used here")
            )
