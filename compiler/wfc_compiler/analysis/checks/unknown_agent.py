from collections.abc import Iterator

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
    settled = {"", *agents, *BUILT_IN}
    for place, step in outline.each(ir.Step):
        if step.agent not in settled and RULE.code not in place.ignored:
            settled.add(step.agent)
            help = did_you_mean(
                step.agent, agents, "add it to .kiro/agents/ or wfc.toml; `wfc agents` lists the known ones"
            )
            yield place.finding(RULE, place.span("agent"), f"no agent is called {quote(step.agent)}", help)
