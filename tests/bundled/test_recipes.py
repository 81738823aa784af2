import pytest

from wfc_compiler import ir
from wfc_runtime.discovery import BUNDLED_RECIPES, find_recipe, recipes_in
from wfc_runtime.project import Project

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
