"""One example of each thing that a stop file can hold, as far as the recipe can tell."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import CheckFile, FileChecked
from wfc_runtime.core.state import Verdict
from wfc_runtime.messages import Failed
from wfc_runtime.testing.scenarios.files import run_path, with_value, write_files, written_as
from wfc_runtime.workspace.stop_files import check_file

NO_FILE = object()


def contents_for(checks: Sequence[ir.FileCheck | CheckFile]) -> Iterator[Any]:
    """What one file could hold, to meet or miss each of these checks. It is in the form that `writes` takes."""
    wishes = []
    for check in checks:
        miss = next((value for value in (False, "no", None, 0.5) if value not in check.any_of), NO_FILE)
        wishes.append([(check.keys, value) for value in (*check.any_of, miss) if value is not NO_FILE])
    for chosen in itertools.product(*wishes):
        document = None
        for keys, value in reversed(chosen):
            document = with_value(document, keys, value)
        yield written_as(document)
    yield ""


class Judge:
    """Asks the real file check what it makes of a content, once for each."""

    def __init__(self) -> None:
        self._verdicts: dict[str, Verdict | Failed | None] = {}

    def verdict(self, check: CheckFile, path: str, content: Any) -> Verdict | Failed | None:
        """None if no scenario could write that file."""
        key = repr((path, check.keys, check.any_of, content))
        if key not in self._verdicts:
            self._verdicts[key] = _try(check, path, content)
        return self._verdicts[key]


def _try(check: CheckFile, path: str, content: Any) -> Verdict | Failed | None:
    with tempfile.TemporaryDirectory(prefix="wfc-explore-") as folder:
        workspace = os.path.realpath(folder)
        try:
            write_files({} if content is NO_FILE else {path: content}, workspace)
        except Refusal:
            return None
        moved = replace(check, path=run_path(path))
        result = check_file(moved, [workspace])
    return result.verdict if isinstance(result, FileChecked) else result
