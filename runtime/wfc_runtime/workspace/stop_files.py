"""Looks at the JSON file that a `fileCheck` names, and at when it was written."""

import contextlib
import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.core.events import CheckFile, FileChecked
from wfc_runtime.core.state import Stamp, Verdict
from wfc_runtime.messages import MAX_OUTPUT_BYTES, Failed, StopFile
from wfc_runtime.workspace.roots import confine

COARSEST_TICK_SECONDS = 2.1
_LISTED_KEYS = 8


class _Unusable(Exception):
    """The file can say neither yes nor no. The message follows its path in a sentence."""


def check_file(check: CheckFile, roots: Sequence[str]) -> FileChecked | Failed:
    try:
        path = confine(check.path, roots)
    except Refusal as refusal:
        return Failed(str(refusal))
    changed = changed_at(path)  # Before the reading, or a write in between could make old content look fresh.
    stamp = _stamp(path)
    verdict = _verdict(StopFile(check.path, check.keys, check.any_of), path)
    return FileChecked(verdict, changed, file_clock(roots[0], past=changed), stamp)


def stamp_files(paths: Collection[str], roots: Sequence[str]) -> dict[str, Stamp]:
    """Any later write will give another stamp, even one of the same bytes."""
    stamps = {}
    for path in paths:
        with contextlib.suppress(Refusal):  # The check itself reports a path that leads outside.
            stamps[path] = _stamp(confine(path, roots))
    latest = max(map(changed_at, stamps), default=0)
    if abs(time.time_ns() - latest) < COARSEST_TICK_SECONDS * 1e9:
        file_clock(roots[0], past=latest)
    return stamps


def mistake_in(file: StopFile, roots: Sequence[str]) -> str | None:
    """What its writer should mend. A file that plainly says "not yet" has no mistake, nor has one that is gone."""
    try:
        path = confine(file.path, roots)
    except Refusal:
        return None  # The check itself reports that.
    return _verdict(file, path).problem if changed_at(path) else None


def changed_at(path: str | Path) -> int:
    """The file's change time, or 0 if there is no such file."""
    try:
        return os.stat(path).st_ctime_ns
    except (OSError, ValueError):
        return 0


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


def _verdict(file: StopFile, path: Path) -> Verdict:
    try:
        value = _at(_read(path), file.keys)
    except _Unusable as problem:
        return Verdict(file.path, None, matched=False, problem=str(problem))
    shown = one_line(json.dumps(value, ensure_ascii=False))
    if any(_equal(value, wanted) for wanted in file.any_of):
        return Verdict(file.path, shown, matched=True)
    miss = _near_miss(value, file.any_of)
    return Verdict(file.path, shown, False, miss and f"has {shown} {file.place}, which is {miss} {file.wanted}")


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
        written = min(status.st_mtime_ns, status.st_ctime_ns)  # A modification time can be set to lie ahead.
        return Stamp(written, hashlib.sha256(_content(path)).hexdigest()[:16])
    except (_Unusable, OSError):
        return Stamp()


def _content(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_OUTPUT_BYTES:
            raise _Unusable(f"is not a plain file of at most {MAX_OUTPUT_BYTES // 2**20} MB")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise _Unusable("does not exist") from None
    except OSError as error:
        raise _Unusable(f"cannot be read: {error.strerror}") from None


def _read(path: Path) -> Any:
    content = _content(path)
    try:
        # `int` refuses NaN and Infinity, which Python's reader would accept although they are not JSON.
        return json.loads(content, parse_constant=int)
    except (ValueError, RecursionError) as error:
        if b"```" in content:
            raise _Unusable("is not JSON: it has a Markdown code fence, and must hold the JSON alone") from None
        raise _Unusable(f"is not JSON: {one_line(str(error))}" if content.strip() else "is empty") from None


def _at(value: Any, keys: Sequence[str]) -> Any:
    for depth, key in enumerate(keys):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict) or key not in value:
            others = list(value)[:_LISTED_KEYS] if isinstance(value, dict) else []
            beside = f"; the keys there are {one_line(', '.join(f'`{other}`' for other in others))}" if others else ""
            raise _Unusable(f"has no key `{'.'.join(keys[: depth + 1])}`{beside}")
        value = value[key]
    return value


def _near_miss(value: Any, any_of: Sequence[Any]) -> str | None:
    """How a value that does not match looks like a slip, rather than a "not yet"."""
    if value is None or None in any_of:
        return None
    if not any(_kind(value) == _kind(wanted) for wanted in any_of):
        return "not of the same JSON type as"
    texts = [wanted.casefold() for wanted in any_of if isinstance(wanted, str)]
    return "not spelled exactly as" if isinstance(value, str) and value.strip().casefold() in texts else None


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _equal(left: Any, right: Any) -> bool:
    """As JSON has it: `true` is not `1`, but `1` is `1.0`."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
