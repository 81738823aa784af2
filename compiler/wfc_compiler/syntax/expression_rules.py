"""What can be wrong with a `stopWhen` or a `jsonPath`, and how to say so."""

import re

from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.syntax.source import Source, Value

BAD_STOP_WHEN = Rule(
    "bad-stop-when",
    "error",
    "Kiro",
    "A `stopWhen` has neither of its two forms.",
    "It is `WATCH.terminal`, or `{{REF}} contains TEXT` on one line. There are no other operators.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopWhen: "{{fix.output}} == GREEN"
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build. Say GREEN once it passes.}
""",
    fix=("==", "contains"),
)
BAD_JSON_PATH = Rule(
    "bad-json-path",
    "error",
    "Kiro",
    "A `jsonPath` uses more than keys and dots.",
    "Brackets, `*`, `..` and a `$` after the first segment are not supported. A number indexes an array.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: checks.json, jsonPath: "runs[0].ok", value: true}
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build and write checks.json.}
""",
    fix=("runs[0].ok", "runs.0.ok"),
)

RULES = (BAD_STOP_WHEN, BAD_JSON_PATH)


def bad_stop_when(value: Value) -> Finding:
    text = value.data.strip()
    message, help = "`stopWhen` is malformed", "write `WATCH.terminal` or `{{ID.output}} contains TEXT`"
    if wrapped := re.fullmatch(r"\{\{([^{}]+\.terminal)\s*\}\}", text):
        help = f"drop the braces: {quote(wrapped[1])}"
    elif bare := re.match(r"([^{}\s]+\.output) contains ", text):
        help = f"put the reference in braces: {quote('{{' + bare[1] + '}}')}"
    elif re.search(r"\}\}\s+contains\Z", text):
        message, help = "`stopWhen` does not say what to look for", "add the text after `contains`"
    elif re.search(r"\}\}\s+contains\s.*\n", text):
        message, help = "`stopWhen` runs over more than one line", "keep the text after `contains` on one line"
    elif (operator := re.match(r"\{\{[^{}]*\}\}\s*(\S+)", text)) and operator[1] != "contains":
        message = f"`stopWhen` has no operator {quote(operator[1])}"
        help = "the only operator is `contains`; to compare a value exactly, use a `fileCheck`"
    return Finding(BAD_STOP_WHEN, value.span, message, help)


def bad_json_path(source: Source, value: Value, offset: int) -> Finding:
    token = ".." if value.data.startswith("..", offset) else value.data[offset]
    help = {
        "*": "name one key; there are no wildcards",
        "..": "spell out every key, with one dot between them",
        "$": "`$` names the document, so it can only come first",
    }.get(token, "use keys and dots, and a number to index an array: `items.0.name`")
    span = source.inside(value, offset, offset + len(token))
    return Finding(BAD_JSON_PATH, span, f"`jsonPath` does not support {quote(token)}", help)
