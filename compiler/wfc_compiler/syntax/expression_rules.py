"""What can be wrong with a `stopWhen`, a `jsonPath` or an expression, and how to say so."""

import re

from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.syntax import limits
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
BAD_EXPRESSION = Rule(
    "bad-expression",
    "error",
    "wfc",
    "An expression cannot be parsed.",
    "An expression has references without braces, text in quotes, numbers, `true`, `false`, lists and brackets, and "
    "the operators `==`, `!=`, `<`, `<=`, `>`, `>=`, `contains`, `in`, `not`, `and`, `or`, `??` and `len(…)`. It may "
    f"be {limits.MAX_EXPRESSION_LENGTH:,} characters long and {limits.MAX_EXPRESSION_DEPTH} levels deep, and hold "
    f"{limits.MAX_EXPRESSION_NAMES} references. A default in a template cannot hold braces.",
    example="""\
name: demo
steps:
  - {type: run, id: tests, command: npm test, onFailure: continue}
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the tests., when: tests.exitCode = 1}
""",
    fix=(" = ", " == "),
    suffix="wfc",
)

RULES = (BAD_STOP_WHEN, BAD_JSON_PATH, BAD_EXPRESSION)

# What people bring from other languages.
_FOREIGN = {
    **dict.fromkeys(("${{", "{{"), "drop the braces; an expression names references directly"),
    "&&": "write `and`",
    "||": "write `or`, or `??` for a default",
    "!": "write `not`",
    "=": "write `==` to compare",
    "?": "write `??` before a default",
    **dict.fromkeys("\"'", "close the quotes, and put an operator between two values"),
    **dict.fromkeys("“\u2018", "use straight quotes"),
    "[": "there are no indexes; go through a list with `forEach`",
    **dict.fromkeys("+-*/%", "there is no arithmetic; have a `run` node work it out"),
}


def bad_expression(source: Source, string: Value, offset: int, end: int) -> Finding:
    """`offset` is where the expression stops making sense, and `end` where it ends, in its string."""
    rest = string.data[offset:end]
    if not rest.strip():
        before = string.data[:end].rstrip()
        last_word = before.rsplit(maxsplit=1)[-1] if before else ""
        span = source.inside(string, len(before) - len(last_word), len(before))
        return Finding(BAD_EXPRESSION, span, "the expression ends too soon", "add the missing value or bracket")
    word = rest.split()[0]
    otherwise = "put an operator between two values, text in quotes, and `and` or `or` between two comparisons"
    help = next((help for start, help in _FOREIGN.items() if word.startswith(start)), otherwise)
    span = source.inside(string, offset, offset + len(word))
    return Finding(BAD_EXPRESSION, span, f"the expression cannot go on with {quote(word)}", help)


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
