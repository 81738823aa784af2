import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Use
from wfc_compiler.analysis.readable import readable_at
from wfc_compiler.diagnostics.rule import Finding, Help, Rule, Suggestion, nearest, quote
from wfc_compiler.values.spelling import spell

RULE = Rule(
    "undeclared-input",
    "warning",
    "Kiro",
    "A `{{name}}` is neither an input nor a reference.",
    "It reaches the agent as literal text. Braces that belong to another language, such as `${{ github.sha }}` or `{{"
    " user.name }}`, are left alone.",
    example="""\
name: demo
inputs: {task: prompt}
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: "Do this: {{tsak}}"}
""",
    fix=("tsak", "task"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.uses:
        if not isinstance(use.reference, ir.Input) or (name := use.reference.name) in outline.recipe.inputs:
            continue
        if use.form == "expression":
            continue
        foreign = use.string.data[use.at.start - 1 : use.at.start] == "$" and use.role != "condition"
        if (
            foreign
            or RULE.code in use.place.ignored
            or ("inputs" not in outline.root.fields and outline.was_rejected(name))
        ):
            continue
        help: Help
        if meant := intended(outline, name):
            right = spell((meant,))
            certain = right[2:-2].casefold() == name.casefold()
            help = Suggestion(f"did you mean {quote(right)}?", name, right[2:-2], certain)
        elif outline.recipe.dialect == "wfc" and (near := _near_miss(outline, use, name)):
            help = Suggestion(f"did you mean {quote('{{' + near + '}}')}?", name, near)
        elif re.fullmatch(r"[^\W\d][\w-]*", name) or use.role == "condition":
            help = f"declare {quote(name)} under `inputs`"
        else:
            continue
        message = f"{use.text} is not an input or a reference, so it stays as it is"
        yield outline.finding(RULE, use, message, help, cause=name)


def _near_miss(outline: Outline, use: Use, name: str) -> str | None:
    """A value that only a `.wfc` recipe has, with the default that was written after it."""
    written, marker, default = name.partition("??")
    readable = (found.name for found in readable_at(outline, use.place, use.role))
    match = nearest(written.strip(), readable, likeness=0.8)
    return match and f"{match} {marker}{default}".rstrip()


def intended(outline: Outline, name: str) -> ir.Reference | None:
    """The reference that `name` is a near miss of."""
    if name in outline.named:
        return ir.Output(name)
    if name in outline.declaring:
        return ir.Artifact(name)
    head, dot, tail = name.removeprefix("steps.").partition(".")
    if not dot:
        match = nearest(name, outline.recipe.inputs)
        return ir.Input(match) if match else ir.Previous() if head == "previous" else None
    if head == "previous":
        return ir.Previous()
    if head.lower() in ("artifact", "artifacts") or tail.startswith("artifacts."):
        return ir.Artifact(tail.removeprefix("artifacts."))
    if head in ("input", "inputs") or head in outline.recipe.inputs:
        return ir.Input(head if head in outline.recipe.inputs else tail)
    node, _, last = name.removeprefix("steps.").rpartition(".")
    if head in outline.named or nearest(last, ["output"], likeness=0.8):
        return ir.Output(head if head in outline.named else node)
    return None
