import pytest

from wfc_compiler import ir
from wfc_runtime.agents.catalog import BUNDLED_AGENTS
from wfc_runtime.workspace.discovery import find_recipe
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES, recipes_in

INPUTS = {
    "autoresearch": ["objective", "measure"],
    "feature-pipeline": ["task"],
    "goal": ["goal"],
    "investigate": ["question"],
    "publish-pr": [],
    "ralph": ["checklist"],
    "semantic-review-multi-model": ["change"],
}


def test_these_are_all_the_bundled_recipes():
    assert list(recipes_in(BUNDLED_RECIPES)) == list(INPUTS)


@pytest.mark.parametrize("name", INPUTS)
def test_recipe_is_clean_and_fixes_no_model(tmp_path, name):
    analysis = find_recipe(Project(tmp_path), name).analysis
    assert analysis.diagnostics == ()
    recipe = analysis.recipe
    assert (recipe.name, list(recipe.inputs)) == (name, INPUTS[name])
    assert not any(node.model for node in (recipe, *ir.descendants(recipe)) if isinstance(node, ir.Step | ir.Recipe))


def test_feature_pipeline_reads_only_its_own_runs_feedback_and_needs_a_signal_to_pass_the_gate(scratch):
    folder = ".kiro/workflow-output/feature-pipeline"
    for name in ("design", "code"):
        scratch.write(f"{folder}/{name}-verdict.json", {"approved": True})
    script = f"""
        cat > "heard-$WFC_NODE_ID$WFC_ITERATIONS"
        [ "$WFC_ITERATIONS" = 2 ] && approved=true || approved=false
        case $WFC_NODE_ID in
          design-review) echo '{{"approved": '$approved'}}' > {folder}/design-verdict.json ;;
          aggregate) echo '{{"approved": '$approved'}}' > {folder}/code-verdict.json ;;
          validate) echo '{{"severity": "info", "message": "looked"}}' > "$WFC_SIGNAL" ;;
        esac
    """
    agents = "".join(f"[agents.{path.stem}]\ncommand = 'sh agent.sh'\n" for path in BUNDLED_AGENTS.glob("*.md"))
    scratch.write("agent.sh", script), scratch.write("wfc.toml", agents)
    run = scratch.json("run", "feature-pipeline", "--task", "Add a flag")
    assert [(pause["node"], pause["reason"]) for pause in run["pauses"]] == [("validate", "need_input")]
    feedback = {
        "design1": "requirements",
        "design2": "design-review",
        "implement1": "plan",
        "implement2": "code-review",
    }
    for turn, name in feedback.items():
        assert f"feedback is {scratch.root / folder / name}.md" in (scratch.root / f"heard-{turn}").read_text()
