from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, did_you_mean, quote

RULE = Rule(
    "unknown-producer",
    "error",
    "Kiro",
    "A reference names a node or an artifact that does not exist.",
    "The step that holds the reference would fail when it was reached.",
    example="""\
name: demo
steps:
  - {type: step, id: plan, agent: wf-coder, prompt: Plan the fix.}
  - {type: step, id: fix, agent: wf-coder, prompt: "Carry out {{paln.output}}"}
""",
    fix=("paln", "plan"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.uses:
        if outline.producers(use):
            continue
        match use.reference:
            case ir.Output(node) | ir.NodeValue(node) if not outline.was_rejected(node):
                help = did_you_mean(node, outline.named, "name a step or a watch that runs earlier")
                yield outline.finding(RULE, use, f"no node has the id {quote(node)}", help, cause=f"node {node}")
            case ir.Artifact(name) if not outline.was_rejected(name):
                help = did_you_mean(name, outline.declaring, "add it to the `artifacts` of an earlier step")
                yield outline.finding(
                    RULE, use, f"no step declares the artifact {quote(name)}", help, cause=f"artifact {name}"
                )
