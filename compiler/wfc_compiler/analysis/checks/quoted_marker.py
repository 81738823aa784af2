import re
from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Help, Rule, Suggestion, quote
from wfc_compiler.syntax.templates import find_placeholders

RULE = Rule(
    "quoted-marker",
    "warning",
    "wfc",
    "The text of a `stopWhen` is in quotes, or holds a template.",
    "Everything after `contains` is taken literally, so the output would have to hold the quotes or the braces too.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopWhen: "{{fix.output}} contains 'GREEN'"
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build. Say GREEN once it passes.}
""",
    fix=("'GREEN'", "GREEN"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, key, condition in outline.conditions():
        text = condition.contains.text if condition.contains else ""
        help: Help
        if re.fullmatch(r"""(["'`]).+\1""", text):
            message = "these quotes are part of the text to look for"
            help = Suggestion(f"write `contains` {quote(text[1:-1])}, with no quotes", text, text[1:-1])
        elif find_placeholders(text):
            message, help = "templates are not filled in after `contains`", "look for fixed text"
        else:
            continue
        string = place.fields[key]
        start = string.data.rindex(text)
        yield place.finding(RULE, outline.source.inside(string, start, start + len(text)), message, help)
