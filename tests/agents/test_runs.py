"""The `wfc` command with real agents."""

import json

import pytest

from tests.support.model_server import Hang, Read, Shell, Signal, Write
from tests.support.real_agents import install_agent
from tests.support.recipes import parallel, recipe, repeat, step, stop_file

pytestmark = pytest.mark.slow


def test_a_plan_runs_on_opencode_and_goes_on_in_the_same_session_after_wfc_is_killed(scratch, model):
    install_agent(scratch, "opencode", model)
    steps = step("plan", "Sketch {{task}}.", "wf-planner"), step("code", "Carry out: {{previous.output}}", "wf-coder")
    scratch.write("greet.workflow.json", recipe(*steps, inputs={"task": "prompt"}))
    stuck = Hang()
    model.script("Sketch a greeting", "Write hello.txt.")
    model.script("Carry out", Write(scratch.root / "hello.txt", "hello\n"), stuck, Signal("success"), "Greeted.")
    assert scratch.wfc("compile", "greet.workflow.json").returncode == 0

    first = scratch.start("run", "generated/greet.plan.json", "--task", "a greeting")
    assert stuck.reached.wait(90)
    first.kill()
    first.communicate()
    run = scratch.json("resume", scratch.json("list")["runs"][0]["id"])

    assert run["status"] == "completed"
    assert [(node["signal"], node["output"]) for node in run["nodes"]] == [
        (None, "Write hello.txt."),
        ("success", "Greeted."),
    ]
    assert (scratch.root / "hello.txt").read_text() == "hello\n"
    conversation = model.requests[-1].body["messages"]
    assert json.dumps(conversation).count("Carry out") == 1
    assert [call["function"]["name"] for each in conversation for call in each.get("tool_calls", ())] == [
        "write",
        "wfc_send_message",
    ]
    assert "hello.txt" in scratch.wfc("logs", run["id"], "code").stdout


def test_a_request_pauses_an_unattended_run_until_it_is_allowed(scratch, model):
    install_agent(scratch, "claude", model)
    scratch.write("a.workflow.json", recipe(step("code", "Mark it.", "wf-coder")))
    model.script("Mark it", Signal("info", "Starting on it"), Shell("touch mark"), Shell("touch mark"), "Marked.")

    started = scratch.wfc("run", "a.workflow.json", "--json")
    paused = json.loads(started.stdout)

    assert started.returncode == 3 and "Starting on it" in started.stderr and "--allow" in started.stderr
    assert paused["pauses"][0]["reason"] == "permission" and "touch mark" in paused["pauses"][0]["message"]
    assert not (scratch.root / "mark").exists()
    assert scratch.json("allow", paused["id"])["status"] == "completed"
    assert (scratch.root / "mark").exists()


def test_loops_reviewers_and_a_gate_run_unattended_on_claude_in_a_second_root(scratch, model):
    install_agent(scratch, "claude", model)
    shop = scratch.home.parent / "shop"
    shop.mkdir()
    design_loop = repeat(
        "design-loop",
        step("design", "Draw it up.", "wf-design", artifacts={"design": "{{dir}}/design.md"}),
        step("critique", "Weigh {{artifacts.design}}.", "wf-design-reviewer"),
        stopCondition=stop_file("{{dir}}/design.json"),
    )
    reviews = [
        step(name, f"Inspect for {name}.", agent, artifacts={name: f"{{{{dir}}}}/{name}.md"})
        for name, agent in {"bugs": "semantic_reviewer", "style": "wf-code-reviewer"}.items()
    ]
    code_loop = repeat(
        "code-loop",
        step("code", "Realise {{artifacts.design}}.", "wf-coder"),
        parallel("reviews", "all", *reviews),
        step("merge", "Merge {{bugs.output}} and {{style.output}}.", "wf-review-aggregator"),
        stopCondition=stop_file("{{dir}}/review.json"),
    )
    gate = step("gate", "Validate it all.", "wf-planner", completion=stop_file("{{dir}}/gate.json"))
    scratch.write("a.workflow.json", recipe(design_loop, code_loop, gate, inputs={"dir": "string"}))
    passed = '{"ok": true}'
    model.script("Draw it up", Write(shop / "design.md"), Signal("success"), "Drawn.")
    model.script("Weigh /", Read(shop / "design.md"), Write(shop / "design.json", passed), "Sound.")
    model.script(
        "Realise /",
        Write(shop / "cart.py", "1"),
        "First try.",
        Read(shop / "cart.py"),
        Write(shop / "cart.py", "2"),
        "Fixed.",
    )
    for name in ("bugs", "style"):
        model.script(f"Inspect for {name}", Shell("git status"), Write(shop / f"{name}.md"), "Not yet.", "Fine.")
    model.script("Merge <prior", "Revise.", Write(shop / "review.json", passed), "Approved.")
    model.script("Validate it all", Write(shop / "gate.json", passed), Signal("success"), "Valid.")

    run = scratch.json("run", "a.workflow.json", "--dir", shop, "--add-dir", shop)

    assert run["status"] == "completed", run["pauses"]
    assert not model.unplayed()
    assert [node["output"] for node in run["nodes"] if node["id"] == "merge"] == ["Revise.", "Approved."]
    assert (shop / "cart.py").read_text() == "2" and (shop / "style.md").exists()


def test_doctor_says_what_works_and_what_to_install(scratch, model):
    assert "npm install -g opencode-ai" in scratch.wfc("doctor").stdout

    install_agent(scratch, "claude", model)
    scratch.link("codex", scratch.bin / "true")
    scratch.link("gemini", scratch.bin / "true")
    found = {backend["name"]: backend for backend in scratch.json("doctor")["backends"]}

    assert found["claude"]["working"] and found["claude"]["version"] == found["claude"]["tested"]
    assert "shell" in found["claude"]["enforces"] and "shell" not in found["codex"]["enforces"]
    assert "adapter is not: npm install -g @agentclientprotocol/codex-acp" in found["codex"]["install"]
    assert found["gemini"]["installed"] and "exited" in found["gemini"]["problem"]

    del scratch.env["ANTHROPIC_API_KEY"]
    assert "not signed in" in scratch.wfc("doctor").stdout


def test_doctor_starts_nothing_from_an_untrusted_workspace(scratch):
    del scratch.env["WFC_TRUST"]
    scratch.write("wfc.toml", f'[backends.mine]\ncommand = ["touch", "{scratch.home}/ran"]')

    assert "wfc trust" in scratch.wfc("doctor").stderr
    assert not (scratch.home / "ran").exists()
