"""What a chat can reach: one workspace's recipes, files and runs, with the flags that its person gave."""

import re
from pathlib import Path

from wfc.mcp.provenance import Provenance
from wfc_compiler.analysis.pipeline import Analysis, analyse
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.syntax.source import Source
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.sources import workspace_rules
from wfc_runtime.service.launch import Options, Target, find_target
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import RunView
from wfc_runtime.workspace.discovery import find_recipe
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.roots import confine


class Scope:
    def __init__(self, runs: Runs, project: Project, options: Options) -> None:
        """`options` are the person's flags. No tool can add to them."""
        self.runs, self.options, self.provenance = runs, options, Provenance(project)
        self._roots = project.roots
        self.workspace = project.roots[0]

    def project(self) -> Project:
        return Project(Path(self.workspace), self._roots[1:], self._why_unreadable)

    def view(self, run: str, *, history: bool = False, files: bool = False) -> RunView:
        view = self.runs.view(run, history=history, old_outputs=False, files=files)
        if self.workspace not in (view.project, view.workspace):
            raise Refusal(f"the run {view.id} belongs to another workspace", code="not_permitted")
        return view

    def analysis(self, recipe: str, text: str) -> Analysis:
        project = self.project()
        if _is_inline(recipe, text):
            return analyse(Source.of(inline_name(text), text), project.context)
        return find_recipe(project, self._inside(recipe), fall_back=False).analysis

    def target(self, recipe: str, text: str) -> Target:
        if _is_inline(recipe, text):
            return Target(LoadedPlan(make_plan(self.analysis(recipe, text).require())), vetted=False)
        return self.provenance.judge(find_target(self.project(), self._inside(recipe)))

    def read_policy(self) -> Policy:
        """What the model may read, by the rules as they are now."""
        choices, rules = self.options.choices, tuple(workspace_rules(Path(self.workspace)))
        return AgentSet(rules=rules).allowing(choices.allow, choices.allow_all).authors_policy(None, self._roots)

    def _why_unreadable(self, path: Path) -> str | None:
        """What a recipe brings in is judged as the model's own read, unless a person's recipe already named it."""
        return None if path in self.provenance.named_files else self.read_policy().why_unreadable(path)

    def _inside(self, recipe: str) -> str:
        """Diagnostics quote the file, so it must be one that the chat may read. A name passes as a path would."""
        confine(recipe, self._roots)
        return recipe


def inline_name(text: str) -> str:
    return "text.wfc.json" if re.match(r'\s*\{\s*"', text) else "text.wfc.yaml"


def _is_inline(recipe: str, text: str) -> bool:
    if bool(recipe) == bool(text):
        raise Refusal("give either `recipe` or `text`", code="usage")
    return bool(text)
