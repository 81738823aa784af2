"""A workspace, and what the compiler should know of it. Light enough for `wfc validate` to import."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.analysis.context import Context
from wfc_runtime.catalog.listing import Catalog, load_catalog
from wfc_runtime.config import Config, load_config
from wfc_runtime.settings.refusals import InvalidFile
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES, recipes_in


class Project:
    def __init__(
        self,
        workspace: Path,
        add_dirs: Iterable[Path | str] | None = (),
        refuse_read: Callable[[Path], str | None] | None = None,
    ) -> None:
        """`refuse_read` is for recipes that a model wrote: it says why one may not bring in a file."""
        self._refuse_read = refuse_read
        self.workspace = workspace.resolve()
        self.roots = tuple(dict.fromkeys(map(os.path.realpath, (workspace, *(add_dirs or ())))))

    @cached_property
    def config(self) -> Config:
        return load_config(self.workspace)

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(self.workspace, self.config)

    @cached_property
    def context(self) -> Context:
        catalog = self.catalog
        bundled = {stem: paths[0] for stem, paths in recipes_in(BUNDLED_RECIPES).items()}
        return Context(
            catalog.prompts(),
            self.roots,
            tuple(self.config.checks.ignore),
            catalog.can_write,
            bundled,
            refuse_read=self._refuse_read,
        )

    def tolerate_broken_config(self) -> None:
        """Go on without `wfc.toml` if it cannot be read, for a caller that reports its mistakes itself."""
        try:
            self.config = load_config(self.workspace)
        except InvalidFile:
            self.config = Config()
            self.context = replace(self.context, agents=None)  # It may define any agent.
