"""Looks at the JSON file that a `fileCheck` names, and at when it was written."""

import json
import os
import stat
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.core.events import CheckFile, FileChecked
from wfc_runtime.core.state import Verdict
from wfc_runtime.messages import MAX_OUTPUT_BYTES, Failed
from wfc_runtime.workspace.roots import confine

COARSEST_TICK_SECONDS = 2.1
_MISSING = object()


def check_file(check: CheckFile, roots: Sequence[str]) -> FileChecked | Failed:
    try:
        path = confine(check.path, roots)
    except Refusal as refusal:
        return Failed(str(refusal))
    document, changed = _read(path)
    value = _at(document, check.keys)
    shown = None if value is _MISSING else one_line(json.dumps(value, ensure_ascii=False))
    matched = any(_equal(value, wanted) for wanted in check.any_of)
    return FileChecked(Verdict(check.path, shown, matched), changed, file_clock(roots[0], past=changed))


def file_clock(folder: str, past: int = 0) -> int:
    """The change time that a file written now would get, once that is later than `past`.

    File times come from a coarser clock than `time.time()`, and by that one a fresh file could look old.
    """
    give_up = time.monotonic() + COARSEST_TICK_SECONDS
    with tempfile.TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None, buffering=0) as probe:
        now = os.fstat(probe.fileno()).st_ctime_ns
        while now <= past and time.monotonic() < give_up:
            probe.write(b".")
            if (now := os.fstat(probe.fileno()).st_ctime_ns) <= past:
                time.sleep(0.001)
    return now


def _read(path: Path) -> tuple[Any, int]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_OUTPUT_BYTES:
            return _MISSING, 0
        # `int` refuses NaN and Infinity, which Python's reader would accept although they are not JSON.
        return json.loads(path.read_bytes(), parse_constant=int), status.st_ctime_ns
    except (OSError, ValueError, RecursionError):
        return _MISSING, 0


def _at(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _equal(left: Any, right: Any) -> bool:
    """As JSON has it: `true` is not `1`, but `1` is `1.0`."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
