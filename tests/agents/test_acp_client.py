"""The ACP client against an agent that wfc has no profile of, and that misbehaves."""

import asyncio
import http.client
import json
import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.fake_backend import EFFORTS, MODELS, ask, call, error, stop
from tests.support.scratch import until
from tests.support.steps import recipe_of
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp import client, exchange, process
from wfc_runtime.agents.acp.probe import check_models
from wfc_runtime.agents.acp.tool_server import ToolServer
from wfc_runtime.agents.agent_set import Choices
from wfc_runtime.agents.step_tools.base import ToolContext
from wfc_runtime.messages import Failed, Faulted, Finished, Suspended, Turn, Usage


def test_the_output_is_the_final_message_alone_and_chunks_share_a_log_entry(fake, steps):
    thought = "update", {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hmm."}}
    pieces = [("say", piece) for piece in ("All ", "good \ud83d", "\ude00", "x" * 200_000)]
    fake.script([("print", "Welcome!"), ("say", "Looking."), call(title="ls", status="completed"), *pieces, thought])

    assert steps.turn("Go.").output == "All good 😀" + "x" * 200_000
    assert [kind for kind, _ in steps.context.logged] == ["message", "tool", "result", "message", "thought", "debug"]


def test_the_agent_gets_wfcs_whole_environment_but_not_its_database(fake, steps, scratch):
    scratch.write("agent.sh", '#!/bin/sh\necho "key=$MY_KEY db=$WFC_DB" >&2\n')
    (scratch.root / "agent.sh").chmod(0o755)
    scratch.write("wfc.toml", '[backends.mine]\ncommand = ["./agent.sh"]')
    scratch.env["MY_KEY"] = "present"

    assert steps.turn("Go.") == Faulted("mine: the agent exited with code 0: key=present db=")


def test_a_signal_comes_only_from_our_own_server(fake, steps):
    lookalike = call(title="wfc_send_message", status="completed", rawInput={"severity": "error", "message": "No"})
    fake.script([lookalike, ("tool", ("send_message", {"severity": "success", "message": "Yes"}))])

    assert steps.turn("Go.").output == "Yes"
    assert steps.context.signals == [("success", "Yes")]
    assert "MCP server `wfc`" in fake.prompts()[0]


@pytest.mark.parametrize(
    ("top_level", "tool", "arguments", "answer", "updates"),
    [
        (True, "update_workflow", {"action": "replace_remaining", "steps": [{"id": "z"}]}, "Accepted", [[{"id": "z"}]]),
        (True, "update_workflow", {"action": "replace_remaining", "steps": [{}]}, "a node has no id", []),
        (True, "update_workflow", {"action": "update_status"}, "needs `status`", []),
        (False, "update_workflow", {"action": "update_status", "status": "completed"}, "no tool", []),
        (False, "send_message", {"severity": "great", "message": "x"}, "Invalid enum value", []),
    ],
)
def test_a_bad_tool_call_is_explained_to_the_model(fake, steps, top_level, tool, arguments, answer, updates):
    fake.script([("tool", (tool, arguments)), ("say", "Done.")])
    steps.turn("Go.", top_level=top_level)

    assert answer in steps.context.texts("debug")[0]
    assert (steps.context.updates, steps.context.signals) == (updates, [])


def tool_server(steps, top_level):
    server = ToolServer()
    turn = Turn(node="a", iterations=(), serial=1, agent="worker", text="", top_level=top_level)
    server.step = ToolContext(turn, steps.context, gate=None, permit=None)
    return server


def test_the_reference_mcp_client_can_use_the_tools(steps):
    from mcp import Client, StdioServerParameters

    server = tool_server(steps, True)

    async def use():
        async with server.serving():
            bridge = server.describe(False)
            variables = {pair["name"]: pair["value"] for pair in bridge["env"]}
            async with Client(
                StdioServerParameters(command=bridge["command"], args=bridge["args"], env=variables)
            ) as client:
                return await client.list_tools(), await client.call_tool("send_message", {"message": "é" * 100_000})

    listed, called = asyncio.run(use())

    assert [tool.name for tool in listed.tools] == ["send_message", "update_workflow"]
    assert not called.is_error and steps.context.signals == [("info", "é" * 100_000)]


def test_the_tools_need_the_turns_secret_and_end_with_the_turn(steps):
    server = tool_server(steps, False)
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "send_message", "arguments": {"message": "Hi"}},
    }

    def post(secret):
        connection = http.client.HTTPConnection(urlsplit(server.describe(True)["url"]).netloc)
        kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        connection.request("POST", "/mcp", json.dumps(body), kinds | {"Authorization": f"Bearer {secret}"})
        return connection.getresponse().status

    async def try_both():
        async with server.serving():
            return [await asyncio.to_thread(post, secret) for secret in ("another step's", server.secret)]

    assert asyncio.run(try_both()) == [403, 200]
    assert steps.context.signals == [("info", "Hi")]
    port = urlsplit(server.describe(True)["url"]).port
    assert port not in [each.laddr.port for each in psutil.Process().net_connections()]


@pytest.mark.parametrize(
    ("actions", "kind", "words"),
    [
        ([], Faulted, "no text, tool call or signal"),
        ([("say", " \n")], Faulted, "no text, tool call or signal"),
        ([("say", "Half an ans"), stop("max_tokens")], Faulted, "max_tokens"),
        ([("say", "I will not."), stop("refusal")], Failed, "refused the task: I will not."),
        ([("say", "Partly"), error(-32603, "Internal error", details="overloaded")], Faulted, "overloaded"),
        ([error(-32000, "Authentication required")], Suspended, "sign in"),
        ([error(-32603, "You exceeded your current quota")], Suspended, "out of quota"),
        ([("say", "You've hit your usage limit. Try again at 5pm.")], Suspended, "out of quota"),
        ([("say", "Too many requests, please wait before trying again.")], Suspended, "throttled"),
        ([("say", "API Error: 529 Overloaded")], Faulted, "529"),
        ([("say", "Nearly."), ("complain", "out of memory"), ("exit", 7)], Faulted, "code 7: out of memory"),
        ([("leave", "30"), ("exit", 1)], Faulted, "code 1"),
    ],
)
def test_a_turn_that_went_wrong_is_never_a_result(fake, steps, actions, kind, words):
    fake.script(actions)
    result = steps.turn("Go.")

    assert isinstance(result, kind) and words in result.message


def test_an_answer_that_only_speaks_of_limits_is_a_result(fake, steps):
    fake.script([("say", "The client now retries on 'Too many requests' and on a quota error.")])
    assert isinstance(steps.turn("Go."), Finished)


def test_a_quota_with_a_reset_time_says_when_to_go_on(fake, steps):
    reset = int(time.time()) + 3600
    fake.script([error(-32003, "Quota exceeded", resetsAt=datetime.fromtimestamp(reset, UTC).isoformat())])
    assert steps.turn("Go.").until == reset


def test_codex_can_report_a_provider_error_as_text(fake, steps):
    fake.configure("codex")
    status = {"sessionUpdate": "session_info_update", "_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}
    fake.script([("update", status), ("say", "stream disconnected")])

    assert steps.turn("Go.").message == "codex: its provider gave no usable reply: stream disconnected"


def test_usage_is_the_turns_own_and_an_unknown_cost_is_not_zero(fake, steps):
    def spend(amount, currency="USD"):
        cost = (
            "update",
            {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": amount, "currency": currency}},
        )
        return [("say", "Done."), cost, ("end", {"result": {"stopReason": "end_turn", "usage": {"totalTokens": 50}}})]

    fake.script(spend(0.5), spend(0.75), spend(9, "credits"))
    used = [steps.turn("Go.", session=steps.context.session).usage for _ in range(3)]

    assert used == [Usage(50, 0.5), Usage(50, 0.25), Usage(50, unpriced=1)]


def test_replayed_history_is_not_output(fake, steps):
    fake.script([])
    assert isinstance(steps.turn("Again.", session="s"), Faulted)
    assert (steps.context.logged, fake.prompts()) == ([], ["Again."])


@pytest.mark.parametrize("how", ["fail", "hang"])
def test_a_session_that_cannot_be_loaded_is_replaced_by_one_with_the_transcript(fake, steps, monkeypatch, how):
    monkeypatch.setattr(client, "LOAD_SECONDS", 0.3)
    monkeypatch.setattr(process, "_EXIT_SECONDS", 0.3)
    fake.script([("say", "Blue, then.")], load=how)
    steps.context.logged += [("prompt", "Paint it."), ("message", "Which colour?"), ("stderr", "noise")]

    assert steps.turn("Blue.", session="lost").output == "Blue, then."
    assert all(words in fake.prompts()[0] for words in ("send_message", "Paint it.", "Which colour?", "Blue."))
    assert "noise" not in fake.prompts()[0]
    assert "could not be loaded" in steps.context.texts("note")[0]


def test_a_turn_that_is_given_up_at_a_refusal_goes_on(fake, steps):
    steps.context.answers = [False]
    fake.script([("say", "Let me clean up."), ask(kind="execute", rawInput={"command": "rm x"})], [("say", "Left it.")])

    assert steps.turn("Go.").output == "Left it."
    assert "shell:rm x" in fake.prompts()[1]


def test_a_request_is_joined_to_its_tool_call_and_answered_by_kind(fake, steps, scratch):
    edit = call("a", kind="edit", locations=[{"path": str(scratch.root / "a")}])
    own = call("b", title="mcp.wfc.send_message", kind="execute")
    disguised = ask("c", kind="execute", title="wfc_send_message", rawInput={"command": "wfc_send_message"})
    fake.script(
        [edit, ask("a"), own, ask("b", kind="execute"), disguised, ask("d", title="teleport"), ("say", "Done.")]
    )
    steps.context.answers = [False, False]
    steps.turn("Go.")

    assert [answer["outcome"]["optionId"] for answer in fake.heard()] == ["1", "1", "2", "2"]
    assert steps.context.asked == ["shell:wfc_send_message", "shell:wfc-tool teleport"]


def running_in(folder):
    return [each.info["cmdline"] for each in psutil.process_iter(["cmdline", "cwd"]) if each.info["cwd"] == str(folder)]


def test_a_finished_turn_leaves_its_dev_server_running(fake, steps, scratch):
    fake.script([("leave", "654"), ("say", "Serving.")])
    steps.turn("Go.")

    assert running_in(scratch.root) == [["sleep", "654"]]


@pytest.mark.parametrize("launchers", [0, 1, 2])
def test_an_agent_that_does_not_exit_is_ended_behind_its_launchers(fake, steps, scratch, monkeypatch, launchers):
    monkeypatch.setattr(process, "_EXIT_SECONDS", 0.3)
    launcher = '"/bin/sh", "-c", "\\"$@\\"; exit", "launcher", '
    scratch.write("wfc.toml", fake.table("mine").replace("command = [", "command = [" + launcher * launchers))
    fake.script([("detach", "654"), ("linger", 60), ("say", "Serving.")])

    assert steps.turn("Go.").output == "Serving."
    until(lambda: running_in(scratch.root) == [["sleep", "654"]], 10)


@pytest.mark.parametrize(
    "flood",
    [("flood", (300_000, 1)), ("flood", (1000, 300))],
    ids=["line", "message"],
)
def test_output_past_the_limit_fails_clearly(fake, steps, monkeypatch, flood):
    for module in (process, exchange):
        monkeypatch.setattr(module, "MAX_OUTPUT_BYTES", 100_000)
    fake.script([flood])
    result = steps.turn("Go.")

    assert isinstance(result, Failed) and "wrote more than" in result.message


def test_a_model_is_mapped_and_an_unknown_effort_falls_to_the_default(fake, steps):
    fake.configure("mine", '[backends.mine.models]\n"claude-opus-5" = "big"')
    fake.script([("say", "One.")], [("say", "Two.")], options=[MODELS, EFFORTS])
    steps.turn("Go.", model="claude-opus-5", effort="max")
    steps.turn("Go.", model="small", effort="low")

    chosen = [(each["configId"], each["value"]) for each in fake.heard("session/set_config_option")]
    assert chosen == [("brain", "big"), ("brain", "small"), ("sweat", "low")]
    assert steps.context.texts("note") == ["big has no effort `max`, so its default is used"]


def test_an_unknown_model_is_refused_with_the_mapping_to_add(fake, steps, scratch):
    fake.script(options=[MODELS])
    with pytest.raises(Refusal) as refusal:
        asyncio.run(
            check_models(steps.agent_set("worker"), recipe_of("worker", model="small-2.5"), Choices(), scratch.root)
        )

    assert '[backends.mine.models]\n  "small-2.5" = "small"' in str(refusal.value)
    assert steps.turn("Go.", model="small-2.5") == Failed(str(refusal.value))
    assert not fake.prompts()


def test_keys_of_mcp_servers_reach_the_agent_but_not_the_store_or_the_log(fake, steps, scratch):
    scratch.env["TOKEN"] = "from-the-environment"
    steps.define(tools="*", mcpServers={"db": {"command": "db", "env": {"A": "${TOKEN}", "B": "written-in-the-file"}}})
    fake.script([("complain", "bad request: SERVERS"), ("say", "Done.")])
    steps.turn("Go.")

    own, theirs = fake.heard("session/new")[0]["mcpServers"]
    assert [pair["value"] for pair in theirs["env"]] == ["from-the-environment", "written-in-the-file"]
    for secret in ("from-the-environment", "written-in-the-file", own["env"][0]["value"]):
        assert secret not in repr(steps.context.agent_set) + repr(steps.context.logged)


def test_instructions_that_link_out_of_the_workspace_are_not_sent(fake, steps, scratch):
    (scratch.home / "key").write_text("a private key")
    (scratch.root / "AGENTS.md").symlink_to(scratch.home / "key")
    scratch.write(".kiro/skills/a/SKILL.md", "a long skill")
    steps.define(
        tools="*", resources=["skill://.kiro/skills/**/SKILL.md", "file://missing.md", {"type": "knowledgeBase"}]
    )
    fake.script([("say", "Done.")])
    steps.turn("Go.")

    assert "a private key" not in fake.prompts()[0]
    assert "a/SKILL.md" in fake.prompts()[0] and "a long skill" not in fake.prompts()[0]


def test_kiro_gets_its_agent_with_autopilot_off_and_its_question_answered(fake, steps):
    fake.configure("kiro")
    steps.define(prompt="Be terse.", tools=["read", "shell"])
    fake.script([("request", {"method": "_kiro/terminal/shell_type", "params": {}}), ("say", "Done.")])

    assert steps.turn("Go.").output == "Done."
    (agent,) = fake.heard("session/new")[0]["_meta"]["kiro"]["customAgents"]
    assert agent["prompt"].startswith("Be terse.") and "write" not in agent["tools"]
    assert fake.heard("session/set_mode")[0]["modeId"] == agent["id"]
    assert fake.heard("session/set_config_option") == [{"sessionId": "s", "configId": "autopilot", "value": "off"}]
    assert fake.heard() == [{"shellType": "bash"}]
