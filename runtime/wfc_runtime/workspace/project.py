"""A workspace, and what the compiler should know of it. Light enough for `wfc validate` to import."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from wfc_compiler.analysis.outline import Context
from wfc_runtime.agents.catalog import load_catalog
from wfc_runtime.config import Config, load_config


class Project:
    def __init__(self, workspace: Path, add_dirs: Iterable[Path | str] | None = ()) -> None:
        self.workspace = workspace.resolve()
        self.roots = tuple(dict.fromkeys(map(os.path.realpath, (workspace, *(add_dirs or ())))))

    @cached_property
    def config(self) -> Config:
        return load_config(self.workspace)

    @cached_property
    def context(self) -> Context:
        agents = load_catalog(self.workspace, self.config).prompts()
        return Context(agents, self.roots, tuple(self.config.checks.ignore))
