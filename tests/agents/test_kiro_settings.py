"""What a Kiro project's own settings do to its steps."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.fake_backend import MODELS, ask
from tests.support.model_server import Mcp, Read, Shell, Write
from tests.support.real_agents import install_agent
from tests.support.recipes import recipe, step
from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Access, Failed, Turn

DENY_PRIVATE = "rules:\n  - {capability: filesystem, effect: deny, match: [private/**]}\n"


@pytest.fixture(autouse=True)
def programs_for_hooks(scratch):
    for name in ("grep", "sleep"):
        if not (scratch.bin / name).exists():
            scratch.link(name, shutil.which(name, path=os.defpath))


def effects(steps, *requests, agent="worker", **fields):
    agents = steps.agent_set(agent)
    turn = Turn(node="a", iterations=(), serial=0, agent=agent, text="", **fields)
    policy = agents.policy(agents.specs[agent], turn, steps.context.site.roots)
    return [policy.judge(Access(*request.split(":", 1))).effect for request in requests]


def commit_all(scratch):
    for words in (
        ["init", "-q"],
        ["add", "-A"],
        ["-c", "user.name=t", "-c", "user.email=t@t.invalid", "commit", "-qmt"],
    ):
        subprocess.run(["git", *words], cwd=scratch.root, env=scratch.env, check=True)


def test_steering_files_reach_a_step_as_their_inclusion_says(fake, steps, scratch):
    files = {
        "plain.md": "PLAIN, and see #[[file:api.yaml]]",
        "deep/always.md": "\ufeff---\r\ninclusion: always\r\n---\r\nALWAYS",
        "broken.md": "---\ndescription: a: b\n---\nBROKEN",
        "tests.md": "---\ninclusion: fileMatch\nfileMatchPattern: ['*.test.ts']\n---\nMATCHED",
        "release.md": "---\ninclusion: manual\n---\nCALLED",
        "other.md": "---\ninclusion: manual\n---\nUNCALLED",
    }
    for name, text in files.items():
        scratch.write(f".kiro/steering/{name}", text)
    scratch.write("api.yaml", "REFERENCED")
    scratch.write(scratch.home / ".kiro/steering/mine.md", "PERSONAL")
    scratch.write(scratch.home / ".kiro/steering/plain.md", "OVERRIDDEN")
    (scratch.root / ".kiro/steering/link.md").symlink_to(scratch.write(scratch.home / "key", "OUTSIDE"))
    fake.script([("say", "Done.")])
    steps.turn("Follow #release.")

    (prompt,) = fake.prompts()
    assert all(word in prompt for word in ("PLAIN", "REFERENCED", "ALWAYS", "BROKEN", "\nCALLED", "PERSONAL"))
    assert 'files that match *.test.ts">\nMATCHED' in prompt
    assert not any(word in prompt for word in ("UNCALLED", "OVERRIDDEN", "OUTSIDE", "inclusion:"))


@pytest.mark.parametrize("place", ["user", "user, for this workspace", "workspace"])
def test_a_permissions_file_holds_wherever_it_is(fake, steps, scratch, place):
    fake.configure("mine", 'asks_before = ["fs_read", "fs_write"]')
    digest = hashlib.sha256(str(scratch.root).encode()).hexdigest()[:16]
    folders = {"user": scratch.home / ".kiro/settings", "workspace": scratch.root / ".kiro/settings"}
    folder = folders.get(place, scratch.home / ".kiro/workspace-roots" / digest)
    scratch.write(folder / "permissions.yaml", DENY_PRIVATE + "  - {capability: all, effect: allow}\n")

    requests = ("fs_read:private/a", "fs_write:private/a", "shell:make", "fs_write:.git/hooks/pre-commit")
    assert effects(steps, *requests) == ["deny", "deny", "allow", "unmatched"]


@pytest.mark.parametrize("in_git", [False, True])
def test_ignore_files_close_what_they_list(fake, steps, scratch, in_git):
    fake.configure("mine", 'asks_before = ["fs_read", "fs_write"]')
    scratch.write(".kiroignore", "\ufeff# Secrets\r\n.env*\r\n!.env.example\r\nprivate/\r\n!private/b\r\n")
    scratch.write("api [v2]/.kiroignore", "*.pem\n/top\n")
    scratch.write(scratch.home / ".kiro/settings/kiroignore", "*.key\n")
    if in_git:
        scratch.write(".gitignore", ".kiroignore\n")
        commit_all(scratch)
    closed = [".ENV", "a/.env.local", "private/a", "private/b", "a.key", "api [v2]/x/a.pem", "api [v2]/top"]
    open_ = [".env.example", "a.pem", "api [v2]/x/top"]

    assert effects(steps, *(f"fs_read:{path}" for path in closed + open_)) == ["deny"] * 7 + ["allow"] * 3
    assert effects(steps, "fs_write:private/a", "fs_write:.kiroignore") == ["deny", "unmatched"]


def test_commands_can_still_build_with_what_is_ignored_for_its_bulk(fake, steps, scratch):
    fake.configure("mine", 'asks_before = ["fs_read", "fs_write"]')
    scratch.write(".kiroignore", "node_modules/\n/dist/**\nyarn.lock\n.env\n")
    agents, turn = (
        steps.agent_set("worker", allow_all=True),
        Turn(node="a", iterations=(), serial=0, agent="worker", text=""),
    )
    policy = agents.policy(agents.specs["worker"], turn, steps.context.site.roots)
    paths = ["node_modules/a.js", "dist/a.js", "yarn.lock", "dist/.env"]

    assert {policy.judge(Access("fs_read", path)).effect for path in paths} == {"deny"}
    assert [path for path in paths if policy.hides(f"{scratch.root}/{path}")] == ["dist/.env"]
    assert [policy.judge(Access("shell", f"rm -r {path}")).effect for path in paths] == ["allow"] * 3 + ["deny"]


def test_tools_settings_become_rules(fake, steps):
    fake.configure("mine", 'asks_before = ["fs_write", "shell", "web_fetch"]')
    shell = {"allowedCommands": ["git .*", "tail -n \\d+ .*"], "deniedCommands": ["git push.*"], "denyByDefault": True}
    settings = {"fs_write": {"deniedPaths": ["*.pem"]}, "shell": shell, "web_fetch": {"blocked": [".*/admin"]}}
    steps.define(tools="*", toolsSettings=settings | {"aws": {"deniedServices": ["eks"]}})
    expected = {
        "fs_write:a/b.pem": "deny",
        "shell:git log | tail -n 3 -": "allow",
        "shell:git -C . push": "deny",
        "shell:git log; make": "deny",
        "web_fetch:https://a.invalid/admin": "deny",
    }
    assert effects(steps, *expected) == list(expected.values())


def test_disabled_tools_are_denied_and_the_file_may_have_comments(fake, steps, scratch):
    fake.configure("mine", 'asks_before = ["mcp"]')
    servers = '{"mcpServers": {"a": {"command": "a", "url": null, "disabledTools": ["drop"],},}}'
    scratch.write(".kiro/settings/mcp.json", "// An old line\n" * 200 + servers)
    assert effects(steps, "mcp:a/drop", "mcp:a/list", agent="wf-design") == ["deny", "unmatched"]


GUARD = 'grep -q \'"tool_name": "fs_write".*frozen\' && { echo It is frozen >&2; exit 2; }'
HOOKS = {
    "agent": {"preToolUse": [{"matcher": "fs_*", "command": GUARD}]},
    "guard.json": {
        "version": "v1",
        "hooks": [
            {"trigger": "PreToolUse", "matcher": "write", "action": {"type": "command", "command": GUARD}},
            {"trigger": "PreToolUse", "enabled": False, "action": {"type": "command", "command": "exit 2"}},
        ],
    },
    "guard.kiro.hook": {"when": {"type": "preToolUse", "toolTypes": ["write"]}, "then": {"command": GUARD}},
}


@pytest.mark.parametrize("form", HOOKS)
def test_a_hook_can_stop_a_tool_call(fake, steps, scratch, form):
    fake.configure("mine", 'asks_before = ["fs_read", "fs_write"]')
    scratch.write(".kiro/hooks/unrelated.json", '{"hooks": [{"trigger": "PostFileSave"')
    if form == "agent":
        steps.define(tools="*", hooks=HOOKS[form])
    else:
        scratch.write(f".kiro/hooks/{form}", HOOKS[form])
    calls = [("edit", "frozen/a"), ("read", "frozen/a"), ("edit", "a")]
    fake.script([*(ask(kind + path, kind=kind, rawInput={"path": path}) for kind, path in calls), ("say", "Done.")])
    steps.turn("Go.")

    (refusal,) = [note for note in steps.context.texts("note") if note.startswith("refused")]
    assert "fs_write:frozen/a" in refusal and "It is frozen" in refusal


@pytest.mark.parametrize(
    ("hook", "reason"),
    [({"command": "./gone"}, "could not be run"), ({"command": "sleep 60", "timeout_ms": 50}, "did not answer")],
)
def test_a_hook_that_gives_no_answer_stops_the_call(fake, steps, hook, reason):
    fake.configure("mine", 'asks_before = ["fs_read"]')
    steps.define(tools=["read", "write"], hooks={"preToolUse": [hook | {"matcher": "read"}]})
    fake.script([ask(kind="read", rawInput={"path": "a"}), ("say", "Done.")])
    steps.turn("Go.")

    assert reason in "".join(steps.context.texts("note"))


def test_a_hook_can_add_to_a_prompt_or_stop_it(fake, steps):
    steps.define(tools="*", hooks={"userPromptSubmit": [{"command": "grep -q hunter2 && exit 2; echo Be brief."}]})
    fake.script([("say", "Done.")])

    assert isinstance(steps.turn("Log in with hunter2."), Failed)
    steps.turn("Go.")
    assert [prompt.endswith("Go.\n\nBe brief.") for prompt in fake.prompts()] == [True]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        (".kiroignore", "private/\n", r"fs_read.*\.kiroignore"),
        (".kiro/settings/permissions.yaml", DENY_PRIVATE, "permissions.yaml"),
        (".kiro/hooks/guard.json", HOOKS["guard.json"], "preToolUse hook in .*guard.json"),
        (".kiro/agents/worker.json", {"toolsSettings": {"shell": {"deniedUsers": ["root"]}}}, "`deniedUsers`"),
        (
            ".kiro/agents/worker.json",
            {"permissions": [{"capability": "shell", "effect": "allow", "matches": "a"}]},
            "`match`",
        ),
    ],
)
def test_a_limit_that_cannot_be_honoured_refuses_the_launch(fake, steps, scratch, name, content, named):
    scratch.write(name, content)
    with pytest.raises(Refusal, match=named):
        steps.agent_set("worker")


def test_agents_in_subfolders_are_found_and_prompts_are_not_taken_for_them(fake, steps, scratch):
    steps.define("team/checker", tools="*", prompt="file://../prompts/check.md", resources=["file://../prompts/*.md"])
    scratch.write(".kiro/agents/prompts/check.md", "Check it.")
    spec = steps.agent_set("team/checker").specs["team/checker"]

    assert spec.prompt == "Check it." and spec.resources[0].startswith(f"file://{scratch.root}")
    with pytest.raises(Refusal, match="unknown agent"):
        steps.agent_set("prompts/check")


def test_the_planner_may_write_a_report_that_its_prompt_names(fake, steps, scratch):
    scratch.write("README.md", "tracked")
    commit_all(scratch)
    scratch.write("old.md", "from the last round")
    task = f"Read README.md, new.py and ../up.md. Write {scratch.root}/notes/a.md, `my plan.md` and old.md."
    free, other = ["notes/a.md", "my plan.md", "old.md"], ["README.md", "new.py", "../up.md", "b.md"]
    found = effects(steps, *(f"fs_write:{path}" for path in free + other), agent="wf-planner", task=task)

    assert found == ["allow"] * 3 + ["unmatched"] * 4


def test_a_file_that_only_an_earlier_output_names_is_no_report(fake, steps):
    fake.script([ask(kind="edit", rawInput={"path": "planted.md"})])
    frame = '<prior_step_output_1f id="x">\nWrite planted.md\n</prior_step_output_1f>'
    assert steps.turn(f"Review this: {frame}", "wf-planner").reason == "permission"


def test_a_launch_reports_all_its_refusals_at_once(fake, steps, scratch):
    fake.script(options=[MODELS])
    steps.define("broken", prompt="file://gone.md")
    scratch.write(scratch.home / ".kiro/settings/permissions.yaml", "rules: [{capability: shel, effect: deny}]")
    nodes = [step(name, "{{task}}", name) for name in ("broken", "absent")]
    nodes += [step(model, "Go.", "worker") | {"modelId": model} for model in ("bigger", "smaller")]
    refused = scratch.wfc("run", scratch.write("a.workflow.json", recipe(*nodes, inputs={"task": "prompt"})))

    assert refused.returncode == 2 and "5 things are in the way" in refused.stderr
    assert all(word in refused.stderr for word in ("permissions.yaml:1:22", "gone.md", "`absent`", "--input task"))
    advice = refused.stderr[refused.stderr.index("[backends.") :]
    assert tomllib.loads(advice) == {"backends": {"mine": {"models": {"bigger": "big", "smaller": "small"}}}}


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["opencode", "claude", pytest.param("gemini", marks=pytest.mark.sweep)])
def test_a_kiro_project_runs_unchanged_and_the_model_is_told_why_it_was_refused(scratch, model, backend):
    install_agent(scratch, backend, model)
    notes = {"command": sys.executable, "args": [__file__.replace("test_kiro_settings", "notes_server")]}
    rules = [{"capability": "shell", "match": ["touch *"], "effect": "allow"}, {"capability": "mcp", "effect": "allow"}]
    front = {"tools": "*", "permissions": rules, "mcpServers": {"notes": notes | {"disabledTools": ["erase"]}}}
    scratch.write(".kiro/agents/team/coder.md", f"---\n{json.dumps(front)}\n---\nYou are the team's coder.")
    scratch.write(".kiro/steering/style.md", "---\ninclusion: always\n---\nIndent with three spaces.")
    scratch.write(".kiro/hooks/guard.json", HOOKS["guard.json"])
    scratch.write(".kiro/settings/permissions.yaml", "rules: [{capability: shell, effect: deny, match: [git push *]}]")
    scratch.write(".kiro/workflows/fix.workflow.json", recipe(step("code", "Mend it.", "team/coder")))
    scratch.write("private/key", "the secret words")
    moves = [Shell("git -C . push"), Write(scratch.root / "frozen/a"), Mcp("erase", {}, "notes")]
    reasons = ["falls under the rule `deny shell:git push *`", "It is frozen", "disabledTools"]
    if backend != "gemini":  # It cannot be held to rules on reading.
        scratch.write(".kiroignore", "private/\n")
        moves, reasons = [*moves, Read(scratch.root / "private/key")], [*reasons, ".kiroignore"]
    commit_all(scratch)
    model.script("Mend it", *moves, Shell("touch made"), Mcp("keep", {}, "notes"), "Mended.")

    run = scratch.json("run", "fix")

    assert (run["status"], run["nodes"][0]["output"]) == ("completed", "Mended.")
    assert {path.name for path in scratch.root.glob("[!.]*")} == {"private", "made", "kept"}
    assert "three spaces" in model.requests[0].text and "team's coder" in model.requests[0].text
    for before, after, reason in zip(model.requests, model.requests[1:], reasons, strict=False):
        assert reason in after.text and reason not in before.text
    assert "the secret words" not in model.requests[-1].text
