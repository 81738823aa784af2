"""Two runs that shared a stop file would read each other's verdicts."""

import asyncio

import pytest

import wfc
from tests.support.recipes import recipe, repeat, step


def loop(folder):
    until = {"fileCheck": {"path": "{{file}}", "jsonPath": "done", "value": True}}
    data = recipe(repeat("loop", step("a"), stopCondition=until), inputs={"file": "text"})
    return wfc.compile(data, workspace=folder)


def with_client(folder, test):
    async def agent(turn):
        await asyncio.Event().wait()

    async def main():
        async with wfc.AsyncClient(folder / "runs.db", agents={"scripted": agent}) as client:
            await test(client)

    asyncio.run(main())


def test_of_runs_launched_together_with_one_stop_file_only_one_starts(tmp_path):
    (tmp_path / "link.json").symlink_to("v.json")

    async def test(client):
        spellings = ("v.json", "./v.json", str(tmp_path / "v.json"), "link.json", "other.json")
        starts = (client.start(loop(tmp_path), {"file": file}) for file in spellings)
        first, *refused, other = await asyncio.gather(*starts, return_exceptions=True)
        assert {run.id for run in await client.runs()} == {first, other}
        assert all(each.code == "conflict" and first in str(each) and "--worktree" in str(each) for each in refused)

    with_client(tmp_path, test)


def test_a_paused_run_gives_way_and_goes_on_only_once_the_other_has_stopped(tmp_path):
    async def test(client):
        paused = await client.start(loop(tmp_path), {"file": "v.json"})
        await client._runs.interrupt()
        running = await client.start(loop(tmp_path), {"file": "v.json"})
        with pytest.raises(wfc.Refusal, match=running):
            await client.resume(paused)
        await client.cancel(running)
        assert (await client.resume(paused, wait=False)).status == "running"

    with_client(tmp_path, test)
