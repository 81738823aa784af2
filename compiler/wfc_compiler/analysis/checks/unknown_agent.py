from collections.abc import Iterator

from msgspec import structs

from wfc_compiler import ir
from wfc_compiler.analysis.checks.built_in_agent import BUILT_IN
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, did_you_mean, quote

RULE = Rule(
    "unknown-agent",
    "warning",
    "wfc",
    "A step names an agent that is not known here.",
    "Known agents are the bundled ones, the files in `.kiro/agents/` and the programs in `wfc.toml`. It may exist "
    "where the recipe is run; if not, the run is refused before any step starts. Each name is reported once.",
    example="""\
name: demo
steps:
  - {type: step, id: fix, agent: wf-codr, prompt: Fix the build.}
""",
    fix=("wf-codr", "wf-coder"),
)


def check(outline: Outline) -> Iterator[Finding]:
    if (agents := outline.context.agents) is None:
        return
    for place, step in outline.each(ir.Step):
        if step.agent and step.agent not in agents and step.agent not in BUILT_IN:
            otherwise = "add it to .kiro/agents/ or wfc.toml; `wfc agents` lists the known ones"
            message, help = f"no agent is called {quote(step.agent)}", did_you_mean(step.agent, agents, otherwise)
            yield structs.replace(place.finding(RULE, place.span("agent"), message, help), cause=step.agent)
