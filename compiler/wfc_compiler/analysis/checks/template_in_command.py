import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule
from wfc_compiler.syntax.templates import find_placeholders

RULE = Rule(
    "template-in-command",
    "error",
    "Kiro",
    "The `command` of a watch or a `run` holds a template.",
    "The line goes to a shell, so no value is ever put into it. Other keys of `config` take templates, and reach the "
    "program as JSON on its standard input. A `run` gets values through `env` and `stdin`, and may hold braces that "
    "are plainly another tool's, such as `{{.State}}`.",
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
# What could be a reference. `end` and `else` close the blocks of Go's templates.
_LIKE_A_REFERENCE = re.compile(r"(?!(?:end|else)\Z)\w[\w./-]*(?:\s*\?\?.*)?", re.DOTALL)


def check(outline: Outline) -> Iterator[Finding]:
    for place, watch in outline.each(ir.Watch):
        if watch.handler == "command" and "command" in watch.templates:
            string = place.fields["config"].data["command"]
            for found in find_placeholders(string.data):
                span = outline.source.inside(string, found.start, found.end)
                help = "pass the value under another key of `config`; if the braces are for the program, use a script"
                yield place.finding(RULE, span, "`command` cannot hold a template", help)
    for place, run in outline.each(ir.RunNode):
        for found in find_placeholders(run.command):
            name = run.command[found.start + 2 : found.end - 2].strip()
            if (
                _LIKE_A_REFERENCE.fullmatch(name)
                or name in outline.recipe.inputs
                or isinstance(found.reference, ir.Output)
            ):
                span = outline.source.inside(place.fields["command"], found.start, found.end)
                help = 'put it in `env`, as in `env: {VALUE: "{{…}}"}`, and write `"$VALUE"` in the command'
                yield place.finding(RULE, span, "`command` cannot hold a template", help)
