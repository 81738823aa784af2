from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule
from wfc_compiler.syntax.templates import find_placeholders

RULE = Rule(
    "template-in-command",
    "error",
    "Kiro",
    "A watch's `command` holds a template.",
    "The line goes to a shell, so no value is ever put into it. Other keys of `config` take templates, and reach the "
    "program as JSON on its standard input.",
    example="""\
name: demo
inputs: {branch: string}
steps:
  - type: watch
    id: ci
    handler: command
    idleTimeoutSec: 600
    config: {command: "./poll {{branch}}"}
""",
    fix=('"./poll {{branch}}"', './poll, branch: "{{branch}}"'),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, watch in outline.each(ir.Watch):
        if watch.handler == "command" and "command" in watch.templates:
            string = place.fields["config"].data["command"]
            for found in find_placeholders(string.data):
                span = outline.source.inside(string, found.start, found.end)
                help = "pass the value under another key of `config`; if the braces are for the program, use a script"
                yield place.finding(RULE, span, "`command` cannot hold a template", help)
