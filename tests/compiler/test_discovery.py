"""Finding recipes by name and path."""

import json
from pathlib import Path

import pytest

from tests.support.recipes import recipe, step
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.config import user_config_path
from wfc_runtime.workspace import discovery
from wfc_runtime.workspace.discovery import find_recipe, list_recipes, select_recipes, stale_plan_note
from wfc_runtime.workspace.project import Project

BROKEN = "{{nobody.output}}"


def save(path, prompt="work"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(recipe(step("a", prompt, agent="wf-coder"))))
    return path


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(discovery, "BUNDLED_RECIPES", tmp_path / "bundled")
    user_config_path().parent.mkdir(parents=True)
    user_config_path().write_text('recipe_dirs = ["~/team"]')
    return Project(tmp_path)


def test_each_origin_gives_way_to_the_next_when_it_is_invalid(project):
    folders = {"project": ".kiro/workflows", "user": Path.home() / ".kiro/workflows", "shared": Path.home() / "team"}
    paths = {
        origin: save(Path(folder, "r.workflow.json")) for origin, folder in (folders | {"bundled": "bundled"}).items()
    }
    for skipped, (origin, path) in enumerate(paths.items()):
        found = find_recipe(project, "r")
        assert (found.origin, len(found.notes)) == (origin, skipped)
        assert all("is not valid (line 1: no node has the id" in note for note in found.notes)
        save(path, BROKEN)
    assert [(found.origin, found.analysis.recipe) for found in list_recipes(project)] == [("project", None)]


def test_checking_by_name_does_not_fall_back(project):
    save(".kiro/workflows/r.workflow.json", BROKEN)
    save("bundled/r.workflow.json")
    assert [found.origin for found in select_recipes(project, ["r"])[0]] == ["project"]


def test_the_name_inside_a_file_serves_while_it_is_the_only_one(project):
    save(".kiro/workflows/one.workflow.json")
    assert find_recipe(project, "sample").name == "one"
    save("bundled/two.workflow.json")
    with pytest.raises(Refusal, match="use `one` or `two`"):
        find_recipe(project, "sample")
    save("bundled/sample.workflow.json")
    assert find_recipe(project, "sample").name == "sample"


def test_json_wins_a_stem_and_the_conflict_is_told(project):
    for suffix in ("yml", "json", "yaml"):
        save(f".kiro/workflows/v1.2.workflow.{suffix}")
    found = find_recipe(project, "v1.2")
    assert found.path.name == "v1.2.workflow.json"
    assert [note.split()[0] for note in found.notes] == [f".kiro/workflows/v1.2.workflow.{s}" for s in ("yaml", "yml")]


def test_files_folders_and_names_are_each_taken_once(project):
    for path in ("x/a.workflow.json", "x/._a.workflow.json", "x/notes.json", "bundled/docs.workflow.yaml", "docs/z.md"):
        save(path)
    found, folders = select_recipes(project, ["x", "x/../x/a.workflow.json", "docs"])
    assert [recipe.name for recipe in found] == ["a", "docs"] and folders == [project.workspace / "x"]


@pytest.mark.parametrize(
    ("targets", "complaint"),
    [(["relase"], "did you mean `release`"), ([], "no recipe in .kiro/workflows"), (["r.plan.json"], "compiled plan")],
)
def test_finding_nothing_is_refused(project, targets, complaint):
    save("bundled/release.workflow.json")
    save("r.plan.json")
    with pytest.raises(Refusal, match=complaint):
        select_recipes(project, targets)


@pytest.mark.parametrize("folder", ["out", ".kiro/workflows"])
def test_a_plan_is_stale_once_its_recipe_means_something_else(project, folder):
    path, plan_path = save(f"{folder}/r.workflow.json"), Path("out/r.plan.json")
    plan = make_plan(find_recipe(project, str(path)).analysis.require())
    path.write_text(path.read_text() + "\n\n")
    assert stale_plan_note(project, plan_path, plan) is None
    save(path, "changed")
    assert f"{path} has changed" in stale_plan_note(project, plan_path, plan)
    path.unlink()
    assert stale_plan_note(project, plan_path, plan) is None


def test_the_context_holds_the_workspaces_agents_roots_and_ignored_codes(tmp_path):
    (tmp_path / "wfc.toml").write_text('[agents.tests]\ncommand = "true"\n[checks]\nignore = ["unused-input"]')
    context = Project(tmp_path, [tmp_path / "more"]).context
    assert context.agents["tests"] == "" and context.agents["wf-coder"]
    assert (context.roots, context.ignored) == ((str(tmp_path), str(tmp_path / "more")), ("unused-input",))
