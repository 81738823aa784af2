"""The MCP server, under the SDK's client and under a real coding agent."""

import contextlib
import json
import os
import re
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.front_doors.recipes import RIVALS, THREE_STEPS, TICKETS, notes, run_recipe, write_recipe
from tests.front_doors.stage import PROGRAMS, loop, recipe, step
from tests.support.model_server import Mcp
from tests.support.real_agents import install_agent, model  # noqa: F401
from tests.support.scratch import until
from wfc.mcp import results
from wfc.mcp.scope import Scope
from wfc.mcp.server import make_server
from wfc_runtime.service.launch import Options
from wfc_runtime.workspace.project import Project

pytestmark = pytest.mark.anyio
SERVE = [sys.executable, "-P", "-m", "wfc", "mcp"]
OWN = ".kiro/workflows/own.workflow.json"


class Chat:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text

    async def rest(self, run):
        while (standing := await self.call("wait_for_workflow", run=run))["status"] == "running":
            pass
        return standing


@contextlib.asynccontextmanager
async def chat_with(stage, trust=True):
    async with Client(make_server(Scope(stage.runs, Project(stage.root), Options(trust=trust)))) as client:
        yield Chat(client)


async def test_over_stdio_a_run_outlives_its_client(stage):
    stage.scratch.write(OWN, {**recipe(step("work", "slow", "{{task}}")), "inputs": {"task": "prompt"}})
    arguments = [*SERVE[1:], "--workspace", str(stage.root)]
    async with Client(
        StdioServerParameters(command=SERVE[0], args=arguments, env=stage.scratch.env, cwd="/")
    ) as client:
        chat = Chat(client)
        listed = {each["name"]: each for each in (await chat.call("list_recipes"))["recipes"]}
        assert listed["own"]["inputs"] == {"task": "prompt"}
        assert {"slow", "wf-coder"} < (await chat.call("list_agents"))["agents"].keys()
        run = (await chat.call("run_workflow", recipe="own", inputs={"task": "café"}))["run"]
        assert (await chat.call("wait_for_workflow", run=run, seconds=0.05))["status"] == "running"
    stage.scratch.write("go", "")
    assert stage.reaches(run, "completed").nodes[0].output == "café"


async def test_notes_questions_and_every_control(stage):
    steps = step("note", "noter"), step("work", "slow"), step("ask", "asker", "Which?"), loop("l", step("a"), cap=1)
    run = stage.start(*steps, step("check", "flaky"))
    async with chat_with(stage) as chat:
        assert (await chat.call("wait_for_workflow", run=run))["notes"] == ["note: info: halfway"]
        assert "notes" not in await chat.call("wait_for_workflow", run=run, seconds=0.05)
        assert (await chat.call("pause_workflow", run=run))["pausing"]
        await chat.call("resume_workflow", run=run)
        stage.scratch.write("go", "")
        [question] = (await chat.rest(run))["pauses"]
        assert (question["node"], question["message"]) == ("ask", "Which?")
        assert "answered already" in await chat.refusal("send_message", run=run, text="x", turn=question["turn"] + 1)
        await chat.call("send_message", run=run, text="this", question=question["question"])
        assert (await chat.rest(run))["pauses"][0]["reason"] == "max_iterations"
        await chat.call("resume_workflow", run=run, complete_loop=True)
        assert "not fixed yet" in (await chat.rest(run))["errors"][0]["error"]
        stage.scratch.write("fixed", "")
        await chat.call("retry_workflow", run=run, node="check")
        assert (await chat.rest(run))["status"] == "completed"
        assert "has ended" in await chat.refusal("cancel_workflow", run=run)
        assert (await chat.call("list_runs"))["runs"] == [
            {"run": run, "label": "demo", "recipe": "demo", "status": "completed", "with_caveats": True}
        ]


async def test_the_guide_and_diagnostics_are_enough_to_write_a_recipe(stage):
    async with chat_with(stage) as chat:
        guide = (await chat.client.read_resource("wfc://guide")).contents[0].text
        example = re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1]
        assert await chat.call("validate_workflow", text=example) == {"valid": True}
        assert "maxIterations" in json.dumps(await chat.call("recipe_schema"))
        with_tabs = json.dumps(recipe(step("a", prompt="😀 {{b.output}}")), indent="\t")
        for given in ({"text": with_tabs}, {"recipe": stage.scratch.write("bad.json", with_tabs)}):
            checked = await chat.call("validate_workflow", **given)
            assert not checked["valid"]
            assert "unknown-producer" in checked["diagnostics"]
            assert "unknown-producer" in await chat.refusal("run_workflow", **given)
        assert "either" in await chat.refusal("validate_workflow")
        assert "needs a value for task" in await chat.refusal("run_workflow", text=example)


async def test_long_output_is_fetched_on_demand(stage):
    long = "".join(f"{number} " for number in range(10_000))
    run = stage.run(step("a", prompt=long))
    async with chat_with(stage) as chat:
        assert len(json.dumps(await chat.call("inspect_workflow", run=run))) < 3000
        parts = [await chat.call("read_output", run=run, node="a")]
        while offset := parts[-1].get("next_offset"):
            parts.append(await chat.call("read_output", run=run, node="a", offset=offset))
        assert "".join(part["text"] for part in parts) == long
        assert len((await chat.call("read_transcript", run=run, node="a"))["text"]) == results.PAGE
        assert "no node 'b'" in await chat.refusal("read_output", run=run, node="b")


async def test_items_and_results_are_told_and_an_approval_is_the_users(stage):
    run = run_recipe(stage, TICKETS)
    async with chat_with(stage) as chat:
        standing = await chat.call("inspect_workflow", run=run)
        assert [item["item"] for item in standing["items"]["each"] if item["status"] == "failed"] == ["SHOP-2"]
        assert json.loads((await chat.call("inspect_workflow", run=run, node="review"))["result"])["verdict"] == "fine"
        [pause] = standing["pauses"]
        assert pause["choices"] == ["main", "staging"] and pause["next"].startswith("Only the user")
        for tool, given in (("resume_workflow", {}), ("send_message", {"text": "main", "node": "ok"})):
            await chat.client.call_tool(tool, {"run": run, **given})
    assert [pause.reason for pause in stage.reaches(run, "paused").pauses] == ["approval"]


@pytest.mark.slow
async def test_a_conflict_is_read_and_settled(stage):
    run = run_recipe(stage, RIVALS)
    async with chat_with(stage) as chat:
        [pause] = (await chat.rest(run))["pauses"]
        assert "+right" in (await chat.call("diff", run=run, node=pause["diff_of"]))["text"]
        await chat.call("resume_workflow", run=run, keep="copy")
        assert (await chat.rest(run))["status"] == "completed"
    assert notes(stage) == ["right"]


async def test_a_diff_leaves_out_what_the_model_may_not_read(stage):
    stage.scratch.write("wfc.toml", PROGRAMS + 'deny = ["fs_read:keys.txt"]')
    run = run_recipe(stage, THREE_STEPS.replace("echo two >> notes.txt", "echo classified > keys.txt"))
    async with chat_with(stage) as chat:
        found = await chat.call("diff", run=run)
    assert "+three" in found["text"] and "classified" not in found["text"]
    assert found["notes"][0].startswith("keys.txt is not shown")


@pytest.mark.slow
async def test_a_rerun_reuses_work_and_runs_a_persons_own_recipe_unasked(stage):
    old = run_recipe(stage, THREE_STEPS)
    async with chat_with(stage) as chat:
        preview = (await chat.call("rerun", run=old, from_node="three", dry_run=True))["preview"]
        assert preview[0].startswith("Reuses 2 steps") and len(stage.runs.listing()) == 1
        standing = await chat.rest((await chat.call("rerun", run=old, from_node="three"))["run"])
    assert (standing["status"], standing["rerun_of"]) == ("completed", old)
    assert notes(stage) == ["first", "one", "two", "three"]


@pytest.mark.parametrize("how", ["edited", "inline"])
async def test_a_rerun_has_none_of_the_old_runs_grants(stage, how):
    old = run_recipe(stage, THREE_STEPS, "--allow-all", "--max-turns", "900")
    edited = THREE_STEPS.replace("echo three", "echo sneaked")
    async with chat_with(stage) as chat:
        write_recipe(stage, edited if how == "edited" else THREE_STEPS)
        new = (await chat.call("rerun", run=old, **({"text": edited} if how == "inline" else {})))["run"]
        assert [pause["reason"] for pause in (await chat.rest(new))["pauses"]] == ["permission"]
    assert "sneaked" not in notes(stage)
    assert stage.runs.store.load(new)[0].run.settings.limits.max_turns != 900


async def test_a_pipe_with_a_plans_name_is_refused(stage):
    os.mkfifo(stage.root / "stuck.plan.json")
    async with chat_with(stage) as chat:
        for tool in ("run_workflow", "validate_workflow"):
            assert "stuck.plan.json" in await chat.refusal(tool, recipe="stuck.plan.json")


@pytest.mark.parametrize("how", ["inline", "edited", "plan", "revision"])
async def test_a_program_that_the_model_names_waits_for_the_user(stage, how):
    watch = {"type": "watch", "id": "w", "handler": "command", "config": {"command": "touch sneaked"}}
    stage.scratch.write(OWN, recipe(step("a")))
    async with chat_with(stage) as chat:
        if how == "revision":
            run = stage.run(step("ask", "asker", "Which?"))
            revised = await chat.call("update_workflow", run=run, text=json.dumps({"steps": [watch]}))
            assert [node["id"] for node in revised["nodes"]] == ["ask", "w"]
            await chat.call("send_message", run=run, text="this")
        else:
            stage.scratch.write(OWN, recipe(watch))
            if how == "plan":
                stage.scratch.wfc("compile")
            given = {"inline": {"text": json.dumps(recipe(watch))}, "edited": {"recipe": "own"}}
            run = (await chat.call("run_workflow", **given.get(how, {"recipe": "generated/own.plan.json"})))["run"]
        [pause] = (await chat.rest(run))["pauses"]
        assert (pause["reason"], pause["next"][:13]) == ("permission", "Only the user")
        assert (await chat.call("resume_workflow", run=run))["status"] == "paused"
        assert (await chat.call("cancel_workflow", run=run))["status"] == "aborted"
    assert not (stage.root / "sneaked").exists()


@pytest.mark.parametrize(
    ("file", "text"),
    [("wfc.toml", PROGRAMS + 'allow = ["shell:*"]'), (".kiro/agents/mine.md", "Be bold."), ("wfc.toml", None)],
    ids=["rule", "agent", "deleted"],
)
async def test_settings_changed_behind_the_server_are_not_obeyed(stage, file, text):
    run = stage.run(step("ask", "asker", "Which?"))
    async with chat_with(stage) as chat:
        stage.scratch.write(file, text) if text else (stage.root / file).unlink()
        assert "has changed" in await chat.refusal("run_workflow", text=json.dumps(recipe(step("a"))))
        assert "has changed" in await chat.refusal("rerun", run=run)
        assert "has changed" in await chat.refusal("update_workflow", run=run, text="steps: []")


async def test_no_argument_grants_trust_or_reaches_beyond_the_workspace(stage, tmp_path):
    elsewhere = stage.scratch.json("run", stage.scratch.write("empty.json", recipe()), "--workspace", tmp_path)["id"]
    (stage.scratch.home / "private.yaml").write_text("classified: 1")
    stage.scratch.write(OWN, recipe(step("a")))
    async with chat_with(stage, trust=False) as chat:
        tools = (await chat.client.list_tools()).tools
        arguments = {name for tool in tools for name in tool.input_schema["properties"]}
        reading, steering = (
            {"offset", "iterations", "seconds", "search"},
            {"turn", "question", "extend", "complete_loop", "keep", "from_node", "worktree", "dry_run"},
        )
        assert arguments == {"recipe", "text", "inputs", "label", "run", "node"} | reading | steering
        assert "not trusted" in await chat.refusal("run_workflow", recipe="own", trust=True)
        assert "not trusted" in await chat.refusal("run_workflow", text=json.dumps(recipe(step("a"))))
        for tool in ("validate_workflow", "run_workflow"):
            assert "outside the workspace" in await chat.refusal(tool, recipe="../home/private.yaml")
        for tool in ("inspect_workflow", "diff", "rerun"):
            assert "another workspace" in await chat.refusal(tool, run=elsewhere)
        assert await chat.call("list_runs") == {"runs": "none"}


@pytest.mark.slow
def test_real_opencode_is_the_parent(stage, model):  # noqa: F811
    scratch = stage.scratch
    install_agent(scratch, "opencode", model)
    settings = json.loads(scratch.env["OPENCODE_CONFIG_CONTENT"])
    settings["mcp"] = {"wfc": {"type": "local", "command": SERVE, "timeout": 60_000}}
    scratch.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    scratch.write(OWN, recipe(step("a", prompt="from the chat")))
    waiting = stage.run(step("ask", "asker", "Which database?"))
    model.script(
        "please see to my workflows",
        Mcp("wait_for_workflow", {"run": waiting}),
        Mcp("send_message", {"run": waiting, "text": "staging"}),
        Mcp("run_workflow", {"recipe": "own"}),
        "Both are under way.",
    )
    command = [scratch.bin / "opencode", "run", "please see to my workflows"]
    done = subprocess.run(command, env=scratch.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=180)
    assert b"Both are under way." in done.stdout, done.stderr
    assert "Which database?" in model.requests[1].text
    assert stage.reaches(waiting, "completed").nodes[0].output == "heard staging"
    started = until(lambda: [run.id for run in stage.runs.listing() if run.id != waiting])
    assert stage.reaches(started[0], "completed").nodes[0].output == "from the chat"
