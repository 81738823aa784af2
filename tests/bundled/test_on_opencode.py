"""The two pipelines on real OpenCode, in the sandbox and with no rule."""

import json
import re

import pytest

from tests.support.confinement import add_sandbox, git, start_repository
from tests.support.model_server import Mcp, Shell, Write
from tests.support.real_agents import install_agent
from tests.support.real_agents import model as model

pytestmark = pytest.mark.sweep


@pytest.fixture(autouse=True)
def project(scratch, model):
    install_agent(scratch, "opencode", model)
    add_sandbox(scratch)
    start_repository(scratch)


def submit(**fields):
    return Mcp("submit_result", fields)


def run(scratch, *arguments):
    return json.loads(scratch.collect(scratch.start("run", *arguments, "--json"), seconds=600).stdout)


def test_feature_pipeline(scratch, model):
    def write(name):
        return lambda request: Write(scratch.root / re.search(rf"\.wfc/runs/\w+/{name}", request.text)[0], name)

    approved = submit(verdict="approved", findings="")
    steps = {
        "Work out the requirements": [write("requirements.md"), submit(checks="sh check.sh")],
        "Design the change that": [write("design.md")],
        "Review the design in": [approved],
        "into an implementation plan": [write("plan.md")],
        "with its tests. The design is": [Shell("echo 'touch ran' > check.sh")],
        "which should meet": [Shell("git diff HEAD")],
        "Review the uncommitted changes against": [Shell("git log --oneline -3")],
        "Merge these two reviews": [approved],
        "You are the last gate": [approved],
    }
    for phrase, moves in steps.items():
        model.script(phrase, *moves, "Done.")

    done = run(scratch, "feature-pipeline", "--task", "Add a flag")

    assert (done["status"], done["summary"]["caveats"], model.unplayed()) == ("completed", [], [])
    assert git(scratch, "status", "--porcelain").splitlines() == ["?? check.sh", "?? ran"]
    written = {path.name for path in (scratch.root / ".wfc/runs" / done["id"]).iterdir()}
    assert written == {"requirements.md", "design.md", "plan.md"}


def test_ticket_pipeline(scratch, model):
    remote = scratch.home / "remote.git"
    git(scratch, "init", "-q", "--bare", remote)
    git(scratch, "remote", "add", "origin", remote)
    plans = (submit(kind=kind) for kind in ("code", "code", "docs"))
    model.script("Plan the smallest", *(move for plan in plans for move in (plan, "The plan.")))
    failing = [Shell("touch broken"), *[submit(message="Break it"), "Stuck."] * 3]
    passing = [Shell("touch cart.py"), submit(message="Add a cart"), "Done."]
    model.script("Do this ticket,", *failing, *passing, Shell("touch cart.md"), submit(message="Describe it"), "Done.")
    model.script("which pass the tests", submit(verdict="approved", findings=""), "Good.")

    paused = run(scratch, "ticket-pipeline", "--tickets", '["A", "B", "C"]', "--test", "test ! -e broken")

    assert [pause["message"] for pause in paused["pauses"]] == ["Tickets done: 2. Failed: 1. Push main?"]
    assert not model.unplayed() and not git(scratch, "branch", cwd=remote)
    assert scratch.json("approve", paused["id"])["status"] == "completed"
    assert git(scratch, "log", "--format=%s", "main", cwd=remote).splitlines() == ["Describe it", "Add a cart", "First"]
    assert not git(scratch, "status", "--porcelain") and not (scratch.root / "broken").exists()
