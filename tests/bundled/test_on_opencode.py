import pytest

from tests.support.model_server import Shell, Signal, Write
from tests.support.real_agents import install_agent, model  # noqa: F401


@pytest.mark.sweep
def test_feature_pipeline_needs_no_permission_but_the_one_for_its_tests(scratch, model):  # noqa: F811
    install_agent(scratch, "opencode", model)
    out, approved = scratch.root / ".kiro/workflow-output/feature-pipeline", '{"approved": true}'
    steps = {
        "Work out the requirements": [Write(out / "requirements.md")],
        "Design the change that": [Write(out / "design.md")],
        "Review the design in": [Write(out / "design-review.md"), Write(out / "design-verdict.json", approved)],
        "into an implementation plan": [Write(out / "plan.md")],
        "with its tests. The design is": [Shell("git status --short"), Write(scratch.root / "check.sh", "touch ran")],
        "which should meet": [Shell("git diff HEAD")],
        "Review the uncommitted changes against": [Shell("git log --oneline -3")],
        "Merge these two reviews": [Write(out / "code-review.md"), Write(out / "code-verdict.json", approved)],
        "You are the last gate": [Shell("sh check.sh")],
    }
    for phrase, moves in steps.items():
        model.script(phrase, *moves, Signal("success"), "Done.")
    process = scratch.start("run", "feature-pipeline", "--task", "Add a flag", "--allow", "shell:sh check.sh")
    done = scratch.collect(process, seconds=300)
    assert done.returncode == 0, done.stdout
    assert "Caveats" not in done.stdout and not model.unplayed() and (scratch.root / "ran").exists()
