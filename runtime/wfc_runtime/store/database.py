"""All that differs between one kind of database and another."""

import contextlib
import importlib.util
import os
import re
import weakref
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Protocol

import platformdirs
from sqlalchemy import Connection, Engine, Table

from wfc_compiler.errors import Refusal
from wfc_runtime.engine.journal import StoredRun

Release = Callable[[], None]
Values = tuple[Any, ...]

BUSY_SECONDS = 15  # How long to wait for another process's transaction.


class Database(Protocol):
    engine: Engine  # Its parameters are positional.
    name: str  # For messages and commands, so it holds no password.
    errors: tuple[type[Exception], ...]  # Those of its driver.
    shared: bool  # Other machines use it too, and a run that is handed over stays with the workers until it rests.

    def insert(self, table: Table) -> Any:
        """An INSERT for `insert_rows`, which has the `on_conflict_…` methods."""

    def insert_rows(self, cursor: Any, statement: str, rows: Sequence[Values]) -> None:
        """Each row has the values of the table's columns, in order."""

    def update_runs(self, cursor: Any, rows: Sequence[Values]) -> set[str]:
        """Each row is a status, `parked_at` and state, then an id and epoch. Returns the ids that have no match."""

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

    def close(self) -> None: ...


opened: weakref.WeakSet[Database] = weakref.WeakSet()


def _drop_inherited_locks() -> None:
    """A forked child, such as a process pool's worker, must not keep runs owned after their owner has died."""
    for database in opened:
        for descriptor in database.lock_descriptors():
            with open(os.devnull, "rb") as null:  # Its number stays taken, since the database may yet close it.
                os.dup2(null.fileno(), descriptor, inheritable=False)


os.register_at_fork(after_in_child=_drop_inherited_locks)


def default_location() -> str:
    return os.environ.get("WFC_DB") or str(platformdirs.user_state_path("wfc") / "runs.db")


def open_database(location: str, client: str) -> Database:
    """`location` is a path or a URL. `client` is this process's name on a server."""
    location = location.strip()
    scheme, is_url, rest = location.partition("://")
    if is_url and scheme.lower().partition("+")[0] in ("postgresql", "postgres"):
        if not (importlib.util.find_spec("psycopg") and importlib.util.find_spec("procrastinate")):
            raise Refusal(
                "Postgres needs wfc's `postgres` extra; in wfc's source folder: pip install '.[postgres]'",
                code="missing_dependency",
            )
        from wfc_runtime.store.postgres import Postgres

        return Postgres(rest, client)
    if re.search(r"^postgres(ql)?:|\bpassword *=", scheme):  # As a file's name, it would put a password on show.
        raise Refusal("give a Postgres database as a URL: postgresql://USER:PASSWORD@HOST:PORT/NAME", code="usage")
    if is_url and scheme != "sqlite":
        raise Refusal(f"wfc cannot store runs in {scheme}; give a file's path or a postgresql:// URL", code="usage")
    from wfc_runtime.store.sqlite import Sqlite

    return Sqlite(Path(rest.removeprefix("/") if is_url else location).expanduser().resolve())
