"""All that differs between one kind of database and another."""

import contextlib
import os
import weakref
from collections.abc import Callable, Collection
from typing import Protocol

from sqlalchemy import Connection, Engine

from wfc_runtime.engine.journal import StoredRun, StoreError

Release = Callable[[], None]

BUSY_SECONDS = 15  # How long to wait for another process's transaction.


class Database(Protocol):
    engine: Engine
    name: str  # For messages and commands, so it holds no password.
    errors: tuple[type[Exception], ...]  # Those of its driver.
    shared: bool  # Other machines use it too, and a run that is handed over stays with the workers until it rests.

    def classify(self, error: BaseException) -> type[StoreError]:
        """What one of its driver's errors amounts to."""

    def migrating(self) -> contextlib.AbstractContextManager[Connection]:
        """A transaction that only one process at a time can be in."""

    def read_one_moment(self, connection: Connection) -> None:
        """Make the rest of this transaction's reads blind to commits that land between them."""

    def lock(self, run_id: str) -> Release | None:
        """Become the run's owner until the result is called or this process dies. None if it has one."""

    def lock_descriptors(self) -> Collection[int]:
        """The locks last for as long as any process has these open."""

    def check_locks(self) -> None:
        """Raise one of `errors` if this process has lost its locks. Cheap enough to call for every step."""

    def expects_owner(self, parked_at: float) -> bool:
        """Whether a process is still on its way to a run that was handed over at this time."""

    def hand_over(self, connection: Connection, record: StoredRun, when: float) -> None:
        """See to it that another process takes the run by `when`, if this transaction commits."""

    def take_back(self, connection: Connection, record: StoredRun) -> None:
        """A run that was handed over needs no other process any more."""

    def is_served(self, connection: Connection, record: StoredRun) -> bool:
        """Whether there is a process to take the run if it is handed over."""

    def forget(self, run_id: str) -> None:
        """Clear up after a deleted run."""

    def shrink(self) -> None:
        """Give the space of deleted rows back to the system."""

    def keep_reserve(self) -> None:
        """Set a little space aside, if there is any, for `release_reserve`."""

    def release_reserve(self) -> None:
        """The disk is full, and even deleting a run needs some room."""

    def close(self) -> None: ...


opened: weakref.WeakSet[Database] = weakref.WeakSet()


def _drop_inherited_locks() -> None:
    """A forked child, such as a process pool's worker, must not keep runs owned after their owner has died."""
    for database in opened:
        for descriptor in database.lock_descriptors():
            with open(os.devnull, "rb") as null:  # Its number stays taken, since the database may yet close it.
                os.dup2(null.fileno(), descriptor, inheritable=False)


os.register_at_fork(after_in_child=_drop_inherited_locks)
