"""The page, the MCP server and dry runs, on Postgres."""

import asyncio
import json
import sys
from urllib.request import ProxyHandler, build_opener

from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support.recipes import recipe, step


def test_a_run_goes_from_a_chat_to_a_worker_and_shows_on_the_page(team, sandbox):
    team.hire(wait=False)
    page = sandbox.start("ui")
    steps = step("ask", agent="asking"), step("say", "Finished at last.")
    name = sandbox.write(".kiro/workflows/a.workflow.json", recipe(*steps))
    server = StdioServerParameters(command=sys.executable, args=["-m", "wfc", "mcp"], env=sandbox.env, cwd=sandbox.root)

    async def chat():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            run = json.loads((await session.call_tool("run_workflow", {"recipe": name})).content[0].text)["run"]
            assert team.settled(run).pauses[0].message == "May I?"
            await session.call_tool("send_message", {"run": run, "text": "yes"})
            return run

    run = asyncio.run(chat())
    assert team.settled(run).status == "completed"
    assert {worker for *_, worker in team.turns()} == {team.workers[0].pid}
    with build_opener(ProxyHandler({})).open(f"{page.stdout.readline().strip()}runs/{run}") as response:
        assert "Finished at last." in response.read().decode()


def test_a_dry_run_is_stored_and_gives_workers_nothing_to_do(team, sandbox):
    sandbox.write("a.scenario.yaml", "recipe: a.workflow.json\nsteps: {a: [{output: scripted}]}")
    run = sandbox.json("run", sandbox.write("a.workflow.json", recipe(step("a"))), "--scenario", "a.scenario.yaml")
    assert (team.runs.view(run["id"]).nodes[0].output, team.jobs()) == ("scripted", {})
