"""Agent files, and what a run makes of them at launch."""

import json
import subprocess
import sys

import pytest

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.user_settings import save_rule
from wfc_runtime.catalog.listing import load_catalog
from wfc_runtime.config import Config, load_config, user_config_path
from wfc_runtime.messages import Access, Suspended, Turn
from wfc_runtime.permissions.sources import workspace_rules


@pytest.fixture(autouse=True)
def opencode(scratch):
    """Found, and never started."""
    scratch.link("opencode", scratch.bin / "true")


def judge(steps, agents, text, agent="worker", **fields):
    turn = Turn(node="a", iterations=(), serial=0, agent=agent, text="", **fields)
    return (
        agents.policy(agents.specs[agent], turn, steps.context.site.roots)
        .judge(Access(*text.split(":", 1)), harmless=True)
        .effect
    )


def rules(*triples):
    return {"rules": [{"capability": c, "match": [pattern], "effect": effect} for effect, c, pattern in triples]}


def test_a_markdown_file_loads_however_it_was_saved(steps, scratch):
    text = "---\nname: critic\nmodel: big\neffortLevel: low\ntools: read, shell\ncolour: red\nresources:\n---\n"
    text += "\nBe fair.\n---\nReally.\n"
    scratch.write(".kiro/agents/a.md", text)
    clean = steps.agent_set("critic").specs["critic"]
    scratch.write(".kiro/agents/a.md", "\ufeff" + text.replace("\n", "\r\n"))

    assert steps.agent_set("critic").specs["critic"] == clean
    assert (clean.prompt, clean.model, clean.effort) == ("Be fair.\n---\nReally.", "big", "low")
    assert clean.tools == {"fs_read", "shell"}


@pytest.mark.parametrize(
    ("keys", "tools"),
    [
        ({}, set()),
        ({"tools": "*", "excludedTools": ["execute_bash", "web", "grep"]}, {"fs_read", "fs_write"}),
        ({"tools": ["fs_read", "str_replace", "code", "use_subagent"]}, {"fs_read", "fs_write"}),
        ({"tools": ["web", "@absent"]}, {"web_fetch", "web_search"}),
    ],
)
def test_tools(steps, keys, tools):
    steps.define(**keys)
    assert steps.agent_set("worker").specs["worker"].tools == tools


def test_which_definition_wins(steps, scratch):
    def prompt():
        return load_catalog(scratch.root, load_config(scratch.root)).prompts()["wf-coder"]

    assert "implement" in prompt()
    scratch.write(scratch.home / ".kiro/agents/wf-coder.md", "---\n---\nthe user's")
    assert prompt() == "the user's"
    scratch.write(".kiro/agents/wf-coder.md", "---\n---\nMarkdown")
    assert prompt() == "Markdown"
    scratch.write(".kiro/agents/prompts/p.md", "from a file\n")
    steps.define("wf-coder", prompt="file://./prompts/p.md")
    assert prompt() == "from a file"
    scratch.write("wfc.toml", '[agents.wf-coder]\ncommand = "true"')
    assert prompt() == ""


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.json", "{", "ends before"),
        ("bad.json", {"tools": 3}, "correct `tools`"),
        ("bad.json", {"prompt": "file://gone.md"}, "gone.md"),
        ("bad.json", {"permissions": {"rules": [{"capability": "shel", "effect": "deny"}]}}, "`shel`"),
        ("bad.json", '{"prompt": "é"}'.encode("latin-1"), "not UTF-8"),
        ("bad.md", "No settings.", "between two `---` lines"),
        ("bad.md", "---\na: b\ntools: [\n---\n", ":4:1"),
        ("bad.md", "---\n- a\n---\n", "expected `object`"),
    ],
)
def test_a_broken_file_stops_only_the_steps_that_name_it(steps, scratch, name, content, cause):
    scratch.write(f".kiro/agents/{name}", content)

    assert load_catalog(scratch.root, Config()).prompts()["bad"] == ""
    assert steps.agent_set("wf-coder").specs
    with pytest.raises(Refusal, match=f"{name}.*{cause}"):
        steps.agent_set("bad")


def test_the_catalog_is_light():
    heavy = "{'asyncio', 'acp', 'mcp', 'pydantic'}"
    code = f"import sys, wfc_runtime.catalog.listing; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_an_unknown_agent_is_refused_with_the_nearest(steps):
    with pytest.raises(Refusal, match="Did you mean `wf-coder`"):
        steps.agent_set("wf-codr")


def test_with_no_agent_installed_the_refusal_says_what_to_install(steps, scratch):
    (scratch.bin / "opencode").unlink()
    scratch.link("claude", scratch.bin / "true")
    with pytest.raises(Refusal, match=r"adapter is not: npm install -g @agentclientprotocol/claude-agent-acp"):
        steps.agent_set("wf-coder")


def test_of_several_back_ends_one_is_asked_for_once(steps, scratch):
    scratch.link("gemini", scratch.bin / "true")
    scratch.write(user_config_path(), "# Mine.\n[limits]\nmax_turns = 5\n")
    with pytest.raises(Refusal, match="--backend opencode"):
        steps.agent_set("wf-coder")

    assert steps.agent_set("wf-coder", choose=lambda names: names[1]).backend == "gemini"
    assert steps.agent_set("wf-coder").backend == "gemini"
    assert "# Mine." in user_config_path().read_text() and load_config(None).limits.max_turns == 5


def test_one_agent_can_run_on_another_back_end(steps, scratch):
    scratch.link("codex-acp", scratch.bin / "true")
    scratch.write("wfc.toml", '[agents.semantic_reviewer]\nbackend = "codex"')
    agents = steps.agent_set("wf-coder", "semantic_reviewer", backend="opencode")

    assert [spec.backend.name for spec in agents.specs.values()] == ["opencode", "codex"]


def test_a_back_end_is_refused_only_for_what_it_cannot_honour(steps, scratch):
    scratch.link("codex-acp", scratch.bin / "true")
    scratch.write(
        "wfc.toml",
        '[backends.mine]\ncommand = ["true"]\n[backends.sure]\ncommand = ["true"]\nasks_before = ["fs_write"]',
    )
    steps.define("reader", tools=["read"])
    steps.define("careful", tools="*", permissions=rules(("deny", "shell", "rm *")))

    for agent, backend in [("reader", "codex"), ("reader", "sure"), ("wf-coder", "mine"), ("careful", "codex")]:
        assert steps.agent_set(agent, backend=backend).specs
    with pytest.raises(Refusal, match=r"lack of a write tool.*asks_before"):
        steps.agent_set("reader", backend="mine")
    with pytest.raises(Refusal, match=r"shell.*`deny shell:rm \*` in .*careful.json"):
        steps.agent_set("careful", backend="sure")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".kiro/agents/wf-design.json", {}),
        ("wfc.toml", '[permissions]\nallow = ["shell"]'),
        (".kiro/settings/mcp.json", {"mcpServers": {"a": {"command": "a"}}}),
        ("opencode.json", {}),
    ],
)
def test_whatever_comes_from_the_workspace_needs_trust(steps, scratch, name, content):
    assert not steps.agent_set("wf-design").uses_workspace
    scratch.write(name, content)
    assert steps.agent_set("wf-design").uses_workspace


def test_only_agents_that_ask_for_them_get_the_configured_servers(steps, scratch):
    servers = {
        "a": {"command": "a"},
        "off": {"command": "b", "disabled": True},
        "runs": {"command": "wfc", "args": ["mcp"]},
    }
    scratch.write(scratch.home / ".kiro/settings/mcp.json", {"mcpServers": servers})
    scratch.write("wfc.toml", '[mcp_servers.c]\ncommand = "c"')
    steps.define(tools=["@c"], excludedTools=["@c/drop"], includeMcpJson=True)
    specs = steps.agent_set("wf-design", "wf-coder", "worker").specs

    assert [list(spec.servers) for spec in specs.values()] == [["a", "c"], [], ["c"]]
    assert [specs["worker"].has_mcp_tool(name) for name in ("c/list", "c/drop", "a/list")] == [True, False, False]


def test_a_workspace_cannot_lift_the_users_deny(steps, scratch):
    scratch.write(user_config_path(), '[permissions]\ndeny = ["shell:rm *"]')
    scratch.write("wfc.toml", '[permissions]\ndeny = []\nallow = ["shell"]')
    agents = steps.agent_set("wf-coder", allow_all=True)

    assert [judge(steps, agents, line, "wf-coder") for line in ("shell:rm x", "shell:ls")] == ["deny", "allow"]


def test_the_bundled_planner_writes_its_deliverables_and_asks_for_the_rest(steps, scratch):
    steps.define(tools=["read"])
    agents, plan = steps.agent_set("wf-planner", "worker"), (f"{scratch.root}/plan.md",)
    tries = [("wf-planner", "plan.md"), ("wf-planner", "a.py"), ("worker", "plan.md")]

    assert [judge(steps, agents, f"fs_write:{path}", agent, deliverables=plan) for agent, path in tries] == [
        "allow",
        "unmatched",
        "deny",
    ]


def test_a_saved_rule_holds_in_later_runs_of_that_workspace_only(steps, scratch):
    scratch.write(user_config_path(), '# Mine.\npermissions = { allow = ["shell:ls"] }\n')
    for _ in range(2):
        save_rule(Access("shell", 'make "a\\b"'), scratch.root)
    save_rule(Access("shell", "make clean"), scratch.home)
    agents = steps.agent_set("wf-coder")

    verdicts = [judge(steps, agents, f"shell:{line}", "wf-coder") for line in ("ls", 'make "a\\b"', "make clean")]
    assert verdicts == ["allow", "allow", "unmatched"]
    assert len(load_config(None).permissions.rules) == 2 and "# Mine." in user_config_path().read_text()


def test_agents_with_a_shell_and_no_rule_are_named_up_front(steps):
    steps.define("free", tools=["shell"])
    steps.define("ruled", tools=["shell"], permissions=rules(("allow", "shell", "make*")))
    agents = steps.agent_set("free", "ruled", "wf-coder", "wf-planner", "semantic_reviewer")

    assert agents.shell_without_rules() == ["free", "wf-coder"]
    assert agents.allowing(["shell:npm test*"]).shell_without_rules() == []


def test_a_revision_keeps_the_agents_and_rules_of_the_launch(steps):
    steps.define(prompt="first", tools=["shell"])
    launched = steps.agent_set("worker", allow=("shell:make",))
    steps.define(prompt="second")
    revised = steps.agent_set("worker", "wf-coder", base=launched)

    assert revised.specs["worker"].prompt == "first"
    assert judge(steps, revised, "shell:make", "wf-coder") == "allow"


def test_an_agent_with_more_access_that_a_model_brings_in_needs_permission(steps):
    steps.define("deployer", tools=["shell"], permissions=rules(("allow", "shell", "deploy*")))
    later = ("wf-planner", "wf-coder", "deployer")

    def further(agents):
        return [name for name in later if agents.reaches_further(name)]

    after_planner = steps.agent_set(*later, base=steps.agent_set("wf-planner"), vetted=False)
    assert further(after_planner) == ["wf-coder", "deployer"]
    assert further(steps.agent_set(*later, base=steps.agent_set("wf-coder", "deployer"), vetted=False)) == []
    assert further(steps.agent_set(*later, vetted=False)) == ["deployer"]
    waiting = steps.turn("Go.", "deployer", after_planner, vetted=False)
    assert isinstance(waiting, Suspended) and str(waiting.access) == "shell:wfc-agent deployer"


def test_a_worker_allows_no_more_than_its_own_settings(steps, scratch):
    steps.define(tools=["shell"], permissions=rules(("allow", "shell", "deploy")))
    launched = steps.agent_set("worker", "wf-coder", allow=("shell:make *", "shell:curl *"))
    scratch.write("wfc.toml", '[permissions]\nallow = ["shell:make*"]\ndeny = ["shell:make clean"]')
    agents = launched.within(AgentSet(rules=tuple(workspace_rules(scratch.root))).allowing(["shell:ls"]).rules)
    expected = {
        "make all": "allow",
        "make clean": "deny",
        "curl x": "unmatched",
        "deploy": "unmatched",
        "ls": "unmatched",
    }

    assert {line: judge(steps, agents, f"shell:{line}") for line in expected} == expected
    assert judge(steps, agents, "shell:git status", "wf-coder") == "allow"


def test_wfc_agents_lists_every_kind(scratch):
    scratch.write(".kiro/agents/critic.md", '---\ndescription: "Finds \\e[31mfault"\ntools: [read]\n---\nBe fair.')
    scratch.write(".kiro/agents/bad.json", "{")
    scratch.write("wfc.toml", f"[agents.tests]\ncommand = {json.dumps(['pytest', '-k', 'a b'])}")
    listed = {agent["name"]: agent for agent in scratch.json("agents")["agents"]}
    shown = scratch.wfc("agents").stdout

    assert (listed["critic"]["origin"], listed["critic"]["tools"]) == ("workspace", ["fs_read"])
    assert listed["wf-coder"]["origin"] == "bundled" and "bad.json" in listed["bad"]["problem"]
    assert "pytest -k 'a b'" in shown and "\x1b" not in shown
