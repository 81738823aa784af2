"""The page, the monitor, the MCP server and dry runs, on Postgres."""

import asyncio
import contextlib
import json
import sys
from urllib.request import ProxyHandler, build_opener

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.front_doors.screen import monitor, shows
from tests.support.recipes import recipe, step

pytestmark = pytest.mark.slow


@contextlib.asynccontextmanager
async def chat(scratch):
    server = StdioServerParameters(command=sys.executable, args=["-m", "wfc", "mcp"], env=scratch.env, cwd=scratch.root)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:

        async def call(tool, **arguments):
            return json.loads((await session.call_tool(tool, arguments)).content[0].text)

        await session.initialize()
        yield call


def page_of(server, run):
    with build_opener(ProxyHandler({})).open(f"{server.stdout.readline().strip()}runs/{run}") as response:
        return response.read().decode()


def test_a_run_goes_from_a_chat_to_a_worker_and_shows_on_the_page(team, scratch):
    team.hire(wait=False)
    page = scratch.start("ui")
    steps = step("ask", agent="asking"), step("say", "Finished at last.")
    name = scratch.write(".kiro/workflows/a.workflow.json", recipe(*steps))

    async def converse():
        async with chat(scratch) as call:
            run = (await call("run_workflow", recipe=name))["run"]
            assert team.settled(run).pauses[0].message == "May I?"
            await call("send_message", run=run, text="yes")
            return run

    run = asyncio.run(converse())
    assert team.settled(run).status == "completed"
    assert {worker for *_, worker in team.turns()} == {team.workers[0].pid}
    assert "Finished at last." in page_of(page, run)


def test_every_door_says_that_no_worker_serves_a_run(team, scratch):
    page = scratch.start("ui")
    run = scratch.wfc("run", scratch.write("a.workflow.json", recipe(step("a"))), "--detach").stdout.strip()

    async def look():
        async with chat(scratch) as call:
            assert "No worker serves" in (await call("inspect_workflow", run=run))["held_up_by"][0]
        async with monitor(team, run) as pilot:
            await shows(pilot, "No worker serves")
            team.hire()
            await shows(pilot, "a completed")

    assert "No worker serves" in page_of(page, run)
    asyncio.run(look())


def test_a_dry_run_is_stored_and_gives_workers_nothing_to_do(team, scratch):
    scratch.write("a.scenario.yaml", "recipe: a.workflow.json\nsteps: {a: [{output: scripted}]}")
    run = scratch.json("run", scratch.write("a.workflow.json", recipe(step("a"))), "--scenario", "a.scenario.yaml")
    assert (team.runs.view(run["id"]).nodes[0].output, team.jobs()) == ("scripted", {})
