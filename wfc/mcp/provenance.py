"""Tells what a person set up from what the chat's model may have written.

The model has file tools of its own, outside wfc's rules, so where a file lies proves nothing. What counts as a
person's is what was there when the server started, and it is known by its content.
"""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.agents.servers import configured_files
from wfc_runtime.catalog.hook_files import hook_files
from wfc_runtime.catalog.listing import load_catalog
from wfc_runtime.config import Config
from wfc_runtime.permissions.kiro_rules import permission_files
from wfc_runtime.service.launch import Target
from wfc_runtime.settings.document import read_text
from wfc_runtime.workspace.discovery import list_recipes
from wfc_runtime.workspace.project import Project


class Provenance:
    def __init__(self, project: Project) -> None:
        self._workspace = project.workspace
        self._settings = self._read_settings()
        recipes = list_recipes(project)
        self._recipes = [(found.analysis.recipe, found.origin) for found in recipes]
        self.named_files = {path for found in recipes for path in found.analysis.files}

    def judge(self, target: Target) -> Target:
        """A file is vetted only if it says just what a recipe that could be run by name said at the start."""
        for recipe, origin in self._recipes:
            if recipe == target.plan.recipe and make_plan(recipe) == target.plan.compiled:
                # A copy of a workspace's recipe needs the same trust as the original.
                return replace(target, from_workspace=target.from_workspace or origin == "project")
        return replace(target, vetted=False)

    def require_same_settings(self) -> None:
        """These files hold rules and name programs, so an edit to one could grant anything."""
        for path, _ in sorted(self._settings ^ self._read_settings()):
            raise Refusal(
                f"{path} has changed since this server started, and it can grant permissions. "
                "Ask the user to look at the change and then restart the wfc MCP server",
                code="not_permitted",
            )

    def _read_settings(self) -> set[tuple[Path, str]]:
        agents = load_catalog(self._workspace, Config()).entries.values()
        found = set()
        files = (*configured_files(self._workspace), *permission_files(self._workspace), *hook_files(self._workspace))
        for path in (*files, *(agent.path for agent in agents if agent.path)):
            with contextlib.suppress(Refusal):  # What cannot be read grants nothing.
                found.add((path, read_text(path)))
        return found
