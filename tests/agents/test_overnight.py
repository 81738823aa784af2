"""A night's tickets on the real coding agents, whose reviewer forgets its result and then gives a wrong one."""

import json

import pytest

from tests.support.confinement import add_sandbox, start_repository
from tests.support.model_server import Mcp, Shell
from tests.support.real_agents import install_agent
from tests.support.real_agents import model as model

RECIPE = """\
name: backlog
inputs:
  bugs: {type: array, items: string}
steps:
  - type: try
    id: shift
    steps:
      - type: forEach
        id: each
        items: bugs
        as: bug
        maxItems: 5
        onItemFailure: continue
        steps:
          - type: repeat
            id: tries
            maxIterations: 2
            onMaxIterations: abort
            until: (judge.result.verdict ?? "rework") == "accept"
            steps:
              - type: step
                id: mend
                agent: wf-coder
                prompt: |
                  Mend {{bug}}, try {{tries.iteration}}.
                  Checks: {{last.checks.output ?? 'not run'}}
                  Faults: {{last.judge.result.faults ?? 'not judged'}}
              - {type: run, id: checks, command: sh checks.sh, sandbox: true, onFailure: continue}
              - type: step
                id: judge
                when: checks.exitCode == 0
                agent: wf-code-reviewer
                promptFile: judge.md
                result: {verdict: {enum: [accept, rework]}, faults: string}
      - {type: approval, id: ok, message: "Mended {{each.completed}}, and gave up on {{each.failed}}."}
      - {type: run, id: ship, command: touch shipped}
    finally:
      - {type: run, id: report, command: cat > report, stdin: "{{shift.status}}"}
"""


def submit(**fields):
    return Mcp("submit_result", fields)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["opencode", "claude"])
def test_only_a_result_that_fits_decides(scratch, model, agent):
    install_agent(scratch, agent, model)
    add_sandbox(scratch)
    scratch.write("backlog.wfc.yaml", RECIPE)
    scratch.write("judge.md", "Judge {{bug}}, try {{tries.iteration}}.\n")
    scratch.write("checks.sh", 'cat state; test "$(cat state)" = sound')
    start_repository(scratch)
    model.script("Mend B-1, try 1", Shell("echo broken > state"), "Tried.")
    model.script("Mend B-1, try 2", "I give up.")
    model.script("Mend B-2, try 1", Shell("echo sound > state"), "Mended.")
    forgetful = 'I accept it: {"verdict": "accept", "faults": ""}'
    wrong, right = submit(verdict="fine", faults=""), submit(verdict="rework", faults="It lacks a test.")
    model.script("Judge B-2, try 1", forgetful, wrong, right, "It needs a test.")
    model.script("Mend B-2, try 2", "Tested.")
    model.script("Judge B-2, try 2", submit(verdict="accept", faults=""), "Good.")

    run = json.loads(
        scratch.collect(scratch.start("run", "backlog.wfc.yaml", "--bugs", '["B-1", "B-2"]', "--json"), 300).stdout
    )

    assert [(pause["reason"], pause["message"]) for pause in run["pauses"]] == [
        ("approval", "Mended 1, and gave up on 1.")
    ]
    assert not model.unplayed() and not (scratch.root / "report").exists()
    verdicts = [node["result"]["verdict"] for node in run["nodes"] if node["id"] == "judge" and node.get("result")]
    assert verdicts == ["rework", "accept"]

    def heard(phrase):
        return [request.text for request in model.requests if phrase in request.text]

    _, reminded, corrected, _ = heard("Judge B-2, try 1")
    assert "not handed in" in reminded and "Nothing was recorded" in corrected
    assert "broken" in heard("Mend B-1, try 2")[0] and "broken" not in heard("Mend B-2, try 1")[0]
    assert "It lacks a test." in heard("Mend B-2, try 2")[0]

    assert scratch.json("approve", run["id"])["status"] == "completed"
    assert (scratch.root / "shipped").exists() and (scratch.root / "report").read_text() == "completed"
