from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "no-idle-timeout",
    "warning",
    "wfc",
    "A watch has no `idleTimeoutSec`.",
    "If nothing ever happens, it polls for ever. A loop's `maxIterations` does not bound idle polls. A watch that "
    "races other branches in an `any` is not reported, since they end it.",
    example="""\
name: demo
steps:
  - {type: watch, id: ci, handler: command, config: {command: ./poll}}
""",
    fix=("config", "idleTimeoutSec: 3600, config"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, watch in outline.each(ir.Watch):
        written = [*place.value.keys, *(place.fields["config"].keys if "config" in place.fields else ())]
        # One that is misspelt, misplaced or invalid is reported as that.
        if not watch.handler or any(key.data.lower().startswith("idle") for key in written):
            continue
        if not any(above.is_race and above.children[1:] for above in place.lineage):
            help = "set `idleTimeoutSec` on the watch; it then ends as terminal after that long without activity"
            yield place.finding(RULE, place.span(), f"{place.name} may wait for ever", help)
