"""Has pytest collect scenario files. Every pytest run loads this module, so it imports the rest only on finding one."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from wfc_runtime.testing.scenarios.suite import Case, Suite

_SUITE: "pytest.StashKey[Suite]" = pytest.StashKey()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if ".scenario." not in file_path.name:
        return None
    from wfc_runtime.testing.scenarios.suite import is_scenario

    return ScenarioCollector.from_parent(parent, path=file_path) if is_scenario(file_path.name) else None


class ScenarioCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from wfc_compiler.errors import Refusal
        from wfc_compiler.text import inert
        from wfc_runtime.testing.scenarios.suite import Suite
        from wfc_runtime.workspace.project import Project

        suite = self.config.stash.setdefault(_SUITE, Suite(Project(self.config.rootpath)))
        try:
            cases = suite.load(self.path)
        except Refusal as refusal:
            raise self.CollectError(inert(str(refusal))) from None
        for case in cases:
            yield ScenarioItem.from_parent(self, name=inert(case.name) or "scenario", case=case)


class ScenarioItem(pytest.Item):
    def __init__(self, *, case: "Case", **node: Any) -> None:
        super().__init__(**node)
        self._case = case
        self.funcargs: dict[str, object] = {}  # Other plugins, such as pytest-lsp, take every item for a function.

    def runtest(self) -> None:
        from wfc_compiler.text import inert

        result = self.config.stash[_SUITE].run(self._case)
        if result.status != "passed":
            raise pytest.fail.Exception(inert(result.explanation()), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"
