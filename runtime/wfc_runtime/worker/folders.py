"""Where a worker keeps the files of remote runs."""

import contextlib
import hashlib
import itertools
import json
import secrets
from collections.abc import Iterable
from pathlib import Path

import filelock
import msgspec
import platformdirs
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.checkpoints.timeline import Timeline
from wfc_runtime.workspace.copies.layout import remove_path

_DISCARDED, _NOTE = "discarded-", "state"


class FolderState(Struct):
    """What a worker knows of a run's folder, and writes down when it leaves the run in good order."""

    spans: str = ""  # A digest, by which to tell whether the run has moved on elsewhere.
    is_set_up: bool = False
    private: set[str] = set()  # Ignored paths that must never be sent.
    unsent: dict[str, str] = {}  # Why not, for each of the run's folders that holds changes the database lacks.


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.top, self.copies = path, path / "work", path / "copies"

    def enter(self, timeline: Timeline) -> FolderState | None:
        """None if it has to be laid out afresh. Only a folder that was left in good order can be trusted."""
        state = self.left_state()
        if state and state.spans == _digest(timeline) and self.top.is_dir():
            self.reserve_room_to_leave()
            return state
        self.discard()
        return None

    def leave(self, state: FolderState, timeline: Timeline) -> None:
        state.spans = _digest(timeline)
        (self.path / _NOTE).write_bytes(json.dumps(msgspec.to_builtins(state)).encode())

    def left_state(self) -> FolderState | None:
        with contextlib.suppress(OSError, ValueError):
            return msgspec.convert(json.loads((self.path / _NOTE).read_bytes()), FolderState)
        return None

    def reserve_room_to_leave(self) -> None:
        """The note matters most when the disk has filled."""
        with contextlib.suppress(OSError):
            (self.path / _NOTE).write_bytes(bytes(4096))

    def has_unsent_changes(self) -> bool:
        return bool((state := self.left_state()) and state.unsent)

    def discard(self) -> None:
        """At once, however large it is. The next sweep frees the space."""
        with contextlib.suppress(FileNotFoundError):
            self.path.rename(self.path.with_name(_DISCARDED + secrets.token_hex(6)))


class WorkerFolder:
    """Each worker on a machine has its own, so that one that wakes from a freeze cannot write into another's."""

    def __init__(self, database: str) -> None:
        """Each database has its own too, since a folder whose run is not found is removed."""
        digest = hashlib.sha256(database.encode()).hexdigest()[:8]
        workers = platformdirs.user_data_path("wfc").resolve() / "workers"
        try:
            for number in itertools.count(1):
                self.path = workers / f"{digest}-{number}"
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock = filelock.FileLock(f"{self.path}.lock", timeout=0)
                with contextlib.suppress(filelock.Timeout):
                    self._lock.acquire()
                    return
        except OSError as error:
            raise Refusal(f"cannot make a folder to work in: {error}", code="file_error") from None

    def of(self, run_id: str) -> RunFolder:
        return RunFolder(self.path / run_id)

    def run_ids(self) -> list[str]:
        return [path.name for path in self.path.iterdir() if path.name.isalnum()]

    def discarded(self) -> list[Path]:
        return list(self.path.glob(f"{_DISCARDED}*"))


def remove_all(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # Something is still writing there. The next sweep tries again.
            remove_path(path)


def _digest(timeline: Timeline) -> str:
    return hashlib.sha256(msgspec.json.encode(list(timeline.spans))).hexdigest()
