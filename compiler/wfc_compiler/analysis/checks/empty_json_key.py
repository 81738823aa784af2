from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, quote

RULE = Rule(
    "empty-json-key",
    "warning",
    "wfc",
    "A `jsonPath` is empty, or starts or ends with a dot.",
    "That names a key with no characters, which the file is unlikely to have. Unlike in jq, a path needs no leading "
    "dot.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: checks.json, jsonPath: .ok, value: true}
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build and set ok in checks.json.}
""",
    fix=(".ok", "ok"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, key, condition in outline.conditions():
        if condition.file and "" in condition.file.keys:
            help = f"did you mean {quote('.'.join(filter(None, condition.file.keys)) or '$')}?"
            yield place.finding(RULE, place.span(key, "fileCheck", "jsonPath"), "this path has an empty key", help)
