"""Runs in a private file on this machine. An OS lock marks each run's owner, and dies with it."""

import contextlib
import errno
import fcntl
import os
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine

from wfc_runtime.engine.journal import DataRejected, OutOfSpace, StoredRun, StoreError
from wfc_runtime.store.database import BUSY_SECONDS, Release
from wfc_runtime.system.private_files import keep_private

START_SECONDS = 30  # For a detached driver to start and take its run.
RESERVE_BYTES = 1024 * 1024

_FIRST_PAGES_FREED = 32
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_WRITE")


class Sqlite:
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    shared = False

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._locks = path.with_name(f"{path.name}.locks")
        keep_private(*(f"{path}{suffix}" for suffix in ("", "-wal", "-shm", ".locks")))
        self._held: set[int] = set()
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1)

    def classify(self, error: BaseException) -> type[StoreError]:
        if getattr(error, "sqlite_errorname", None) in _NO_ROOM or getattr(error, "errno", None) == errno.ENOSPC:
            return OutOfSpace
        return DataRejected if isinstance(error, sqlite3.DataError | sqlite3.IntegrityError) else StoreError

    @contextlib.contextmanager
    def migrating(self) -> Iterator[Connection]:
        self._locks.mkdir(mode=0o700, exist_ok=True)
        # Changing the journal mode ignores the busy timeout, so processes have to take turns by other means.
        with open(self._locks / "migration", "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            with self.engine.begin() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
            with contextlib.suppress(sqlite3.Error):  # The next deletion tries again.
                self.shrink()

    def read_one_moment(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def lock(self, run_id: str) -> Release | None:
        # Not filelock, whose every call takes time in proportion to the locks that the process already has.
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._locks, 0o700)
        descriptor = os.open(f"{self._locks}/{run_id}", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        self._held.add(descriptor)

        def release() -> None:
            self._held.remove(descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # A child that is being spawned has a copy of the descriptor.
            os.close(descriptor)

        return release

    def lock_descriptors(self) -> Collection[int]:
        return self._held

    def check_locks(self) -> None:
        pass

    def expects_owner(self, parked_at: float) -> bool:
        return abs(time.time() - parked_at) < START_SECONDS

    def hand_over(self, connection: Connection, record: StoredRun, when: float) -> None:
        # It waits for the lock, and so for this commit.
        driver = subprocess.Popen(
            [sys.executable, "-P", "-m", "wfc_runtime.service.detached", self.name, record.id],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        threading.Thread(target=driver.wait, daemon=True).start()  # A server that lives on must reap it.

    def take_back(self, connection: Connection, record: StoredRun) -> None:
        pass

    def is_served(self, connection: Connection, record: StoredRun) -> bool:
        return True

    def forget(self, run_id: str) -> None:
        (self._locks / run_id).unlink(missing_ok=True)

    def shrink(self) -> None:
        with contextlib.closing(self._connect()) as connection:
            connection.executescript("PRAGMA wal_checkpoint(TRUNCATE)")
            if connection.execute("PRAGMA auto_vacuum").fetchall() == [(0,)]:  # A file that 0.1.0 made.
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            # Each round is first written to the log file, in the room that the rounds before it made.
            pages = _FIRST_PAGES_FREED
            while connection.execute("PRAGMA freelist_count").fetchall() != [(0,)]:
                connection.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(TRUNCATE)")
                pages += pages // 2

    def keep_reserve(self) -> None:
        reserve = self._locks / "reserve"
        if not reserve.exists():
            try:
                self._locks.mkdir(mode=0o700, exist_ok=True)
                reserve.write_bytes(os.urandom(RESERVE_BYTES))  # A disk that compresses would give zeros no room.
            except OSError:
                with contextlib.suppress(OSError):
                    self.release_reserve()

    def release_reserve(self) -> None:
        (self._locks / "reserve").unlink(missing_ok=True)

    def close(self) -> None:
        self.engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite would make the file readable by all; its journal files copy this mode. An existing file is never
        # opened here, because closing any descriptor of it would drop the locks of this process's connections.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(self._path, BUSY_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = FAST")  # Wiping whole pages would need as much room as it frees.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the drive's cache.
        connection.execute("PRAGMA wal_autocheckpoint = 128")  # Syncing is slower while the log file is still growing.
        return connection
