"""The files that a scenario writes, under `files` and `writes`."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.workspace.roots import confine

# In a path, these stand for what differs from one play to the next.
RUN_ID, RUN_DIR = "{{run.id}}", "{{run.dir}}"


def write_files(files: Mapping[str, Any], workspace: str, run_id: str = RUN_ID) -> None:
    """Text is written as it is, and any other value as JSON."""
    for name, content in files.items():
        path = confine(run_path(name, run_id), [workspace])
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # Some file systems flush a file that is overwritten in place.
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        except OSError as error:
            raise Refusal(f"the scenario cannot write {quote(name)}: {error.strerror}", code="file_error") from None


def run_path(path: str, run_id: str = RUN_ID) -> str:
    """What a scenario's path comes to in one run."""
    return path.replace(RUN_DIR, f"{RUN_DIRS}/{RUN_ID}").replace(RUN_ID, run_id)


def scenario_path(path: str, workspace: str, run_id: str = RUN_ID) -> str:
    """How a scenario names a file of a run that works in `workspace`."""
    relative = os.path.relpath(os.path.join(workspace, path), workspace)
    if relative.startswith("../"):
        return path
    return relative.replace(run_id or RUN_ID, RUN_ID).replace(f"{RUN_DIRS}/{RUN_ID}", RUN_DIR)


def written_as(document: Any) -> Any:
    """What to script for a file to hold this JSON."""
    return json.dumps(document) if isinstance(document, str) else document


def with_value(document: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    fields = document if isinstance(document, dict) else {}
    return fields | {keys[0]: with_value(fields.get(keys[0]), keys[1:], value)}
