"""Times the commands, the page, the monitor and the MCP server on a large database.

The database has 1,000 small runs and one of 10,000 steps, which waits at a last step. A change is a reply to that step,
timed from its commit until the step's next question can be seen. Each figure is a median. Needs Chromium and tmux.
"""

import asyncio
import itertools
import json
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from urllib.parse import unquote

from mcp import Client, StdioServerParameters
from playwright.async_api import async_playwright

import wfc
from benchmarks.measure import WFC, print_row, print_table
from wfc.web.app import TABS

SAMPLES = 3
SMALL_RUNS = 1000
ITERATIONS, STEPS_IN_EACH = 1000, 10
OUTPUT = "A line of what the step has to say.\n" * 30
Probe = Callable[[], Awaitable[object]]


class Database:
    def __init__(self, folder: str) -> None:
        self.folder, self.path, self.run = folder, f"{folder}/runs.db", ""
        self.client = wfc.AsyncClient(self.path, agents={"work": _work, "ask": _ask})
        self._marks = (f"mark{number}." for number in itertools.count())

    async def fill(self) -> None:
        def compiled(name: str, *steps: object) -> wfc.Workflow:
            return wfc.compile({"name": name, "inputs": {"ticket": "text"}, "steps": steps}, workspace=self.folder)

        def step(id: str, agent: str = "work") -> dict[str, str]:
            return {"type": "step", "id": id, "agent": agent, "prompt": "Do the next thing for {{ticket}}."}

        small = compiled("small", step("a"), step("b"), step("c"))
        for number in range(SMALL_RUNS):
            await self.client.run(small, {"ticket": f"SHOP-{number}"})
        body = [step(f"step{number}") for number in range(STEPS_IN_EACH)]
        loop = {
            "type": "repeat",
            "id": "loop",
            "steps": body,
            "maxIterations": ITERATIONS,
            "onMaxIterations": "continue",
        }
        large = compiled("large", loop, step("last", "ask"))
        self.run = (await self.client.run(large, {"ticket": "all"})).id

    async def change(self) -> str:
        """Returns the step's new question, once that is committed."""
        mark = next(self._marks)
        await self.client.reply(self.run, mark)
        return f"asks {mark}"


async def _work(turn: wfc.Turn) -> str:
    return OUTPUT


async def _ask(turn: wfc.Turn) -> wfc.Result:
    return wfc.Result("", "need_input", f"asks {turn.text}")


async def report(name: str, timed: Callable[..., Awaitable[object]], before: Probe | None = None) -> None:
    """`timed` is given what `before` returns."""
    samples = []
    for sample in range(SAMPLES):
        await asyncio.sleep(0.3 + 0.037 * sample)  # Out of step with the views' polling.
        given = [await before()] if before else []
        start = time.perf_counter()
        await timed(*given)
        samples.append(1000 * (time.perf_counter() - start))
    print_row([name, f"{statistics.median(samples):.0f} ms", f"{max(samples):.0f} ms"])


async def time_commands(database: Database) -> None:
    async def call(*words: str) -> None:
        subprocess.run([WFC, *words, "--db", database.path], capture_output=True, check=True)

    for command in ("list", "list --search SHOP-77", "stats", "status RUN", "status RUN --json", "logs RUN step3#500"):
        words = command.replace("RUN", database.run).split()
        await report(f"wfc {command}", lambda words=words: call(*words))


async def time_page(database: Database) -> None:
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.launch(executable_path=shutil.which("chromium"))).new_page()
        servers: list[subprocess.Popen[str]] = []

        async def start() -> str:
            command = [WFC, "ui", "--db", database.path]
            servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
            await page.goto(address := servers[-1].stdout.readline().strip())
            return address

        async def seen(text: str) -> None:
            await page.wait_for_function("text => document.body.textContent.includes(text)", arg=text)

        try:
            await report("page: from the command to the runs", start)
            address = await start()
            await report("page: open the runs", lambda: page.goto(address))
            await report("page: search the runs", lambda: page.goto(f"{address}?q=SHOP-77"))
            await report("page: open the statistics", lambda: page.goto(f"{address}stats?recipe=small"))
            for node in ("loop", "step3%23500"):
                url = f"{address}runs/{database.run}?node={node}"
                await report(f"page: open {unquote(node)}", lambda url=url: page.goto(url))
            for tab in TABS:
                url = f"{address}runs/{database.run}/{tab}"
                await report(f"page: open {tab}", lambda url=url: page.goto(url))
                if tab in ("workflow", "timeline"):
                    await report(f"page: show a change on {tab}", seen, database.change)
        finally:
            for server in servers:
                server.terminate()
                server.wait()


async def time_monitor(database: Database) -> None:
    def tmux(*words: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{database.folder}/tmux", *words]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout

    async def seen(text: str) -> None:
        while text not in tmux("capture-pane", "-p"):
            await asyncio.sleep(0.02)

    async def press(key: str, text: str) -> None:
        tmux("send-keys", key)
        await seen(text)

    async def start(text: str, *run: str) -> None:
        tmux("respawn-pane", "-k", shlex.join([WFC, "monitor", "--db", database.path, *run]))
        await seen(text)

    tmux("new-session", "-d", "-x80", "-y24", "cat")
    try:
        await report("monitor: from the command to the large run", lambda: start("Answer last", database.run))
        await report("monitor: from the command to the runs", lambda: start("1,001 runs"))
        await report(
            "monitor: open the large run", lambda _: press("Enter", "Answer last"), lambda: press("Escape", "1,001")
        )
        await report("monitor: show a change", seen, database.change)
    finally:
        tmux("kill-server")


async def time_mcp(database: Database) -> None:
    arguments = ["mcp", "--db", database.path, "--workspace", database.folder]
    async with Client(StdioServerParameters(command=WFC, args=arguments, env=dict(os.environ))) as client:

        async def call(tool: str, **given: object) -> None:
            json.loads((await client.call_tool(tool, given)).content[0].text)

        await report("mcp: list_runs", lambda: call("list_runs"))
        await report("mcp: inspect_workflow", lambda: call("inspect_workflow", run=database.run))
        await report("mcp: wait_for_workflow", lambda _: call("wait_for_workflow", run=database.run), database.change)


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "XDG_CONFIG_HOME": folder}  # So that no `notify` command hears of these runs.
        database = Database(folder)
        async with database.client:
            await database.fill()
            print_table("Views", ["", "Median", "Slowest"], [])
            for timer in (time_commands, time_page, time_monitor, time_mcp):
                await timer(database)


if __name__ == "__main__":
    asyncio.run(main())
