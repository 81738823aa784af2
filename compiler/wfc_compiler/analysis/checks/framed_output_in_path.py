import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "framed-output-in-path",
    "warning",
    "wfc",
    "An output is spliced into a path in a prompt.",
    "In a prompt an output arrives wrapped in delimiters, on lines of its own, so the agent sees no usable path.",
    example="""\
name: demo
steps:
  - {type: step, id: setup, agent: wf-coder, prompt: Make a folder for the report.}
  - {type: step, id: write, agent: wf-coder, prompt: "Write {{setup.output}}/report.md"}
""",
    fix=("{{setup.output}}/report.md", "report.md in this folder: {{setup.output}}"),
)


def check(outline: Outline) -> Iterator[Finding]:
    framed = {
        (found.string.span, found.spans[id(found.expression)])
        for found in outline.occurrences
        if outline.types.author_of(found.expression, found.place.node.id)
    }
    for use in outline.uses:
        is_output = isinstance(use.reference, ir.Output | ir.Previous)
        if use.role != "prompt" or not (is_output or (use.string.span, (use.at.start, use.at.end)) in framed):
            continue
        before, after = (
            use.string.data[max(use.at.start - 2, 0) : use.at.start],
            use.string.data[use.at.end : use.at.end + 6],
        )
        if re.fullmatch(r"[\w.}]/", before) or re.match(r"/[\w.{*]|\.[a-z]{2,4}\b", after):
            message = f"{use.text} is wrapped in delimiters here, which breaks the path"
            help = "pass the folder as an input, or declare the file as an artifact"
            producers = " ".join(producer.node.id for producer in outline.producers(use))
            yield outline.finding(RULE, use, message, help, cause=producers)
