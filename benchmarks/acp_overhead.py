"""Five steps on a real agent, through `wfc run` and through a bare ACP client: `python -m benchmarks.acp_overhead`.

The model is a script that answers at once, so the time is all the agent's and its client's: the worst case for wfc.
Both start one agent process a step, with the same settings. The bare client checks, serves and stores nothing.
"""

import asyncio
import functools
import os
import sys
import tempfile
from pathlib import Path

STEPS = 5
ROUNDS = 2


async def bare_client(name: str) -> None:
    import acp

    from wfc_runtime.agents.profiles import PROFILES
    from wfc_runtime.agents.profiles.brief import Brief

    class Client:
        async def request_permission(self, options, **request):
            allow = next(option for option in options if option.kind == "allow_once")
            return {"outcome": {"outcome": "selected", "optionId": allow.option_id}}

        async def session_update(self, **update):
            pass

        async def write_text_file(self, **request):
            pass

    profile, here = PROFILES[name], os.getcwd()
    for number in range(STEPS):
        with tempfile.TemporaryDirectory() as scratch:
            tools = frozenset({"fs_read", "fs_write", "shell"})
            launch = profile.launch(Brief(roots=(here,), environment=os.environ, tools=tools), Path(scratch))
            command, environment = (*profile.command, *launch.arguments), os.environ | launch.environment
            async with acp.spawn_agent_process(Client(), *command, env=environment) as (agent, _):
                await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
                session = (await agent.new_session(cwd=here, mcp_servers=[], **launch.instruct(""))).session_id
                await agent.set_session_mode(session_id=session, mode_id=launch.mode)
                await agent.prompt(session_id=session, prompt=[{"type": "text", "text": f"Do part {number}."}])


def compare(name: str, folder: Path) -> list[str]:
    # Imported here, so that the bare client does not pay for them.
    from benchmarks.measure import WFC, medians, process
    from tests.support.model_server import ModelServer, Write
    from tests.support.real_agents import install_agent
    from tests.support.recipes import recipe, step
    from tests.support.scratch import Scratch

    scratch, model = Scratch(folder), ModelServer()
    install_agent(scratch, name, model)
    scratch.write("five.workflow.json", recipe(*(step(f"s{n}", f"Do part {n}.", "wf-coder") for n in range(STEPS))))

    def trial(*argv: str) -> dict[str, float]:
        for number in range(STEPS):
            model.script(f"Do part {number}.", Write(scratch.root / f"{number}.txt"), "Done.")
        figures, _ = process(argv, scratch.root, **scratch.env)
        for number in range(STEPS):
            (scratch.root / f"{number}.txt").unlink()  # Fails unless the step did its work.
        return figures

    rivals = {
        "bare": functools.partial(trial, sys.executable, "-m", "benchmarks.acp_overhead", name),
        "wfc": functools.partial(trial, WFC, "run", "five.workflow.json"),
    }
    rivals["bare"]()  # An agent's first start sets up its home.
    bare, wfc = medians(rivals, ROUNDS).values()
    model.close()
    times = (f"{each['wall'] / 1000:.2f} ({each['cpu'] / 1000:.2f})" for each in (bare, wfc))
    return [name, *times, f"**{wfc['wall'] / bare['wall'] - 1:+.1%}** ({wfc['cpu'] / bare['cpu'] - 1:+.1%})"]


def main() -> None:
    from benchmarks.measure import print_table

    rows = []
    for name in ("claude", "opencode"):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(name, Path(folder)))
    print_table(
        "Wall (and CPU) seconds for five steps on a real agent", ["Agent", "Bare ACP client", "wfc", "wfc adds"], rows
    )


if __name__ == "__main__":
    asyncio.run(bare_client(sys.argv[1])) if sys.argv[1:] else main()
