"""A recipe that a model wrote can name prompt files and includes. Bringing one in is judged as the model reading it."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.analysis.context import Context
from wfc_runtime.messages import Access
from wfc_runtime.permissions.kiroignore import ignore_rules
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.permissions.sources import workspace_rules
from wfc_runtime.workspace.discovery import recipe_folders
from wfc_runtime.workspace.project import Project


class ModelProject(Project):
    """A project as a model may see it. `rules` hold besides the workspace's own."""

    def __init__(self, workspace: Path, add_dirs: Iterable[Path | str], rules: Iterable[Rule] = ()) -> None:
        super().__init__(workspace, add_dirs)
        self._rules = tuple(rules)

    @cached_property
    def context(self) -> Context:
        return replace(super().context, refuse_read=self._refuse_read)

    @cached_property
    def _policy(self) -> Policy:
        rules = (*workspace_rules(self.workspace), *ignore_rules(self.workspace), *self._rules)
        return Policy(roots=self.roots, rules=rules)

    def _refuse_read(self, path: Path) -> str | None:
        judgement = self._policy.judge(Access("fs_read", str(path)))
        # Recipes that can be run by name keep their files beside them, which may be outside the workspace.
        real = Path(os.path.realpath(path))
        with_recipes = any(real.is_relative_to(folder) for folder, _ in recipe_folders(self))
        if judgement.effect == "allow" or (judgement.effect == "unmatched" and with_recipes):
            return None
        return judgement.reason
