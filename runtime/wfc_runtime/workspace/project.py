"""A workspace, and what the compiler should know of it. Light enough for `wfc validate` to import."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from wfc_compiler.analysis.context import Context
from wfc_runtime.agents.catalog import load_catalog
from wfc_runtime.config import Config, load_config
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES, recipes_in


class Project:
    def __init__(self, workspace: Path, add_dirs: Iterable[Path | str] | None = ()) -> None:
        self.workspace = workspace.resolve()
        self.roots = tuple(dict.fromkeys(map(os.path.realpath, (workspace, *(add_dirs or ())))))

    @cached_property
    def config(self) -> Config:
        return load_config(self.workspace)

    @cached_property
    def context(self) -> Context:
        catalog = load_catalog(self.workspace, self.config)
        bundled = {stem: paths[0] for stem, paths in recipes_in(BUNDLED_RECIPES).items()}
        return Context(catalog.prompts(), self.roots, tuple(self.config.checks.ignore), catalog.writers(), bundled)
