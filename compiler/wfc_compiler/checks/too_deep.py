from collections.abc import Iterator

from wfc_compiler.outline import Outline
from wfc_compiler.rule import Finding, Rule

RULE = Rule(
    "too-deep",
    "error",
    "Kiro",
    "Nodes are nested more than 8 deep.",
    "A top-level node is at depth 1, and steps and watches count as a level.",
    example="""\
name: demo
steps:
  - {type: sequence, id: level1, steps: [
    {type: sequence, id: level2, steps: [
      {type: sequence, id: level3, steps: [
        {type: sequence, id: level4, steps: [
          {type: sequence, id: level5, steps: [
            {type: sequence, id: level6, steps: [
              {type: sequence, id: level7, steps: [
                {type: sequence, id: level8, steps: [
                  {type: step, id: fix, agent: wf-coder, prompt: Fix it.}]}]}]}]}]}]}]}]}
""",
    fix=(
        "{type: sequence, id: level8, steps: [\n                  {type: step, id: fix, agent: wf-coder, prompt: Fix it.}]}",
        "{type: step, id: fix, agent: wf-coder, prompt: Fix it.}",
    ),
)
MAX_DEPTH = 8


def check(outline: Outline) -> Iterator[Finding]:
    for parent in outline.places:
        if len(parent.path) == MAX_DEPTH and parent.children:
            place = parent.children[0]
            message = f"{place.name} is at depth {MAX_DEPTH + 1}, and the limit is {MAX_DEPTH}"
            help = "remove a level; a `sequence` is needed only to group a branch of a `parallel`"
            yield place.finding(RULE, place.span(), message, help)
