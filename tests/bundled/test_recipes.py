import pytest

from wfc_compiler import ir
from wfc_compiler.values.spelling import spell_expression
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
    "ticket-pipeline": ["tickets", "test"],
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


@pytest.mark.parametrize("name", INPUTS)
def test_no_verdict_comes_from_prose_or_a_file(tmp_path, name):
    recipe = find_recipe(Project(tmp_path), name).analysis.recipe
    for condition in filter(None, map(ir.condition_of, ir.descendants(recipe))):
        assert condition == ir.Condition(expression=condition.expression)
        assert ".output" not in spell_expression(condition.expression)


@pytest.mark.parametrize(("flags", "status"), [([], "paused"), (["--allow", "shell:touch *"], "completed")])
def test_with_no_sandbox_a_check_is_judged_as_the_command_that_it_is(scratch, flags, status):
    scratch.write("work.json", {"check": "touch checked"})
    scratch.write("judge.json", {"met": True, "gaps": ""})
    scratch.write(
        "wfc.toml",
        "[agents.wf-coder]\ncommand = 'cat work.json'\n[agents.wf-code-reviewer]\ncommand = 'cat judge.json'",
    )
    run = scratch.json("run", "goal", "--goal", "It is checked", *flags)

    assert run["status"] == status and (scratch.root / "checked").exists() == (status == "completed")
    assert all("touch checked" in pause["message"] for pause in run["pauses"])
