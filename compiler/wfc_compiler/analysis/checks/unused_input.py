from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.checks.undeclared_input import intended
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import MAX_PER_RULE, Finding, Rule, quote
from wfc_compiler.syntax.templates import find_placeholders
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "unused-input",
    "warning",
    "wfc",
    "An input is declared and never used.",
    "Unless it has a default, every launch must supply it, and no step ever sees it.",
    example="""\
name: demo
inputs: {task: prompt}
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: Do the task.}
""",
    fix=("Do the task.", '"Do this: {{task}}"'),
)


def check(outline: Outline) -> Iterator[Finding]:
    inputs = outline.recipe.inputs
    names = {use.reference.name for use in outline.uses if isinstance(use.reference, ir.Input)}
    if not (unused := inputs.keys() - names):
        return
    # A misspelt use, or one in a `command`, is reported there.
    misspelt = [intended(outline, name) for name in sorted(names - inputs.keys())[:MAX_PER_RULE]]
    commands = [spell(watch.templates.get("command", ())) for _, watch in outline.each(ir.Watch)]
    commands += [run.command for _, run in outline.each(ir.RunNode)]
    misplaced = [found.reference for command in commands for found in find_placeholders(command)]
    unused -= {reference.name for reference in misspelt + misplaced if isinstance(reference, ir.Input)}
    for key in outline.root.fields["inputs"].keys:
        if key.data in unused and not outline.was_rejected(key.data):
            help = f"write {quote('{{' + key.data + '}}')} in a prompt, or remove the input"
            yield outline.root.finding(RULE, key.span, f"the input {quote(key.data)} is never used", help)
