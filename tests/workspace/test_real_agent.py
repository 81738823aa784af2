"""A real coding agent, through the `wfc` command, as an ordinary user with the sandbox and no rule."""

import json

import pytest

from tests.support.confinement import add_sandbox, git, start_repository
from tests.support.model_server import Mcp, Shell, Signal, Write
from tests.support.real_agents import install_agent
from tests.support.real_agents import model as model
from tests.support.recipes import recipe, step

pytestmark = pytest.mark.slow

BACKLOG = """
name: backlog
inputs:
  tickets: {type: array, items: string}
steps:
  - type: try
    id: shift
    steps:
      - type: forEach
        id: queue
        items: tickets
        as: ticket
        maxItems: 10
        concurrency: 4
        isolate: true
        onItemFailure: continue
        steps:
          - type: repeat
            id: attempts
            maxIterations: 2
            onMaxIterations: abort
            until: (judge.result.verdict ?? "changes") == "approved"
            steps:
              - type: step
                id: build
                agent: wf-coder
                prompt: |
                  Build {{ticket}}, attempt {{attempts.iteration}}.
                  The check said: {{last.check.output ?? 'nothing yet'}}
                  The reviewer said: {{last.judge.result.notes ?? 'nothing yet'}}
              - {type: run, id: check, command: sh check.sh, sandbox: true, onFailure: continue}
              - type: step
                id: judge
                when: check.exitCode == 0
                agent: wf-code-reviewer
                promptFile: judge.md
                result: {verdict: {enum: [approved, changes]}, notes: string}
      - {type: approval, id: gate, message: "{{queue.completed}} built, {{queue.failed}} dropped. Commit them?"}
      - {type: run, id: commit, command: git add -A && git commit -qm Tickets}
    finally:
      - {type: run, id: tell, command: cat > ~/told, stdin: "{{shift.status}}"}
"""


@pytest.fixture
def user(ordinary, model):
    add_sandbox(ordinary)
    install_agent(ordinary, "opencode", model)
    return ordinary


def drive(user, *words):
    done = user.collect(user.start(*words, "--json"), 900)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_ten_steps_whose_seventh_prompt_is_edited_rerun_with_four_sessions(user, model):
    def save(seventh):
        prompts = {number: f"Do part {number} now." for number in range(1, 11)} | {7: seventh}
        user.write("ten.workflow.json", recipe(*(step(f"s{n}", text, "wf-coder") for n, text in prompts.items())))

    def script(phrase, name):
        model.script(phrase, Shell(f"echo {name} > {name}.txt; echo {name} >> trail"), Signal("success"), "Done.")

    save("Do part 7 now.")
    start_repository(user)
    for number in range(1, 11):
        script(f"Do part {number} now.", f"p{number}")
    old = drive(user, "run", "ten.workflow.json")
    assert old["status"] == "completed"

    save("Do it better.")
    script("Do it better.", "better")
    for number in (8, 9, 10):
        script(f"Do part {number} now.", f"p{number}")
    asked_before = len(model.requests)
    new = drive(user, "rerun", old["id"])

    openings = [each for each in model.requests[asked_before:] if '"role": "assistant"' not in each.text]
    assert new["status"] == "completed" and len(openings) == 4 and not model.unplayed()
    assert [bool(node.get("reused")) for node in new["nodes"]] == [True] * 6 + [False] * 4
    names = ["p1", "p2", "p3", "p4", "p5", "p6", "better", "p8", "p9", "p10"]
    assert (user.root / "trail").read_text().split() == names
    assert {path.stem for path in user.root.glob("*.txt")} == set(names)


@pytest.mark.sweep
def test_eight_tickets_four_at_a_time_each_land_or_leave_nothing(user, model):
    user.write("backlog.wfc.yaml", BACKLOG)
    user.write("judge.md", "Judge {{ticket}}, attempt {{attempts.iteration}}.")
    user.write("check.sh", "[ -e deps/installed ] && ! grep -r broken src\n")
    user.write("wfc.toml", '[worktree]\nsetup = "mkdir deps && touch deps/installed"\n')
    user.write(".gitignore", "deps/\n")
    user.write("src/start.txt", "start\n")
    start_repository(user)
    # For each attempt, what the coder writes and, if the check passes, what the reviewer says.
    fates = {f"T{number}": [("good", "approved")] for number in range(1, 9)}
    fates["T2"] = [("broken", None), ("good", "approved")]
    fates["T4"] = [("broken", None), ("broken", None)]
    fates["T7"] = [("ugly", "changes"), ("broken", None)]
    for ticket, attempts in fates.items():
        for number, (text, verdict) in enumerate(attempts, 1):
            work = Write(f"src/{ticket}.txt", text), Shell(f"ls deps > src/{ticket}.seen; git status --short")
            model.script(f"Build {ticket}, attempt {number}.", *work, Signal("success"), "Built.")
            if verdict:
                result = Mcp("submit_result", {"verdict": verdict, "notes": "none"})
                model.script(f"Judge {ticket}, attempt {number}.", Shell("git diff"), result, "Judged.")

    run = drive(user, "run", "backlog.wfc.yaml", "--tickets", json.dumps(list(fates)))

    assert [(pause["reason"], pause["message"]) for pause in run["pauses"]] == [
        ("approval", "6 built, 2 dropped. Commit them?")
    ]
    assert not model.unplayed() and run["summary"]["blocked"] == []
    assert drive(user, "approve", run["id"])["status"] == "completed"
    landed = [ticket for ticket in fates if ticket not in ("T4", "T7")]
    expected = {f"{t}.txt": "good" for t in landed} | {f"{t}.seen": "installed\n" for t in landed}
    assert {path.name: path.read_text() for path in (user.root / "src").glob("T*")} == expected
    assert git(user, "status", "--porcelain", "--ignored") == "" and git(user, "worktree", "list").count("\n") == 0
    assert (user.home / "told").read_text() == "completed"
    assert "+ugly" in user.wfc("diff", run["id"], "build#7.1").stdout
