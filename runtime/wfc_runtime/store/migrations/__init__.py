"""Brings a database's tables up to date. Alembic is imported only when they are not."""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from wfc_runtime.engine.journal import NewerDatabase

REVISIONS = ("0001", "0002")  # Oldest first; add each new file in `versions`.
VERSION_TABLE = "wfc_version"


def is_current(connection: Connection) -> bool:
    return inspect(connection).has_table(VERSION_TABLE) and require_known(connection) == REVISIONS[-1]


def require_known(connection: Connection) -> str | None:
    """The database's revision, unless a later release of wfc made it."""
    revision: str | None = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if revision is not None and revision not in REVISIONS:
        raise NewerDatabase(f"revision {revision}")
    return revision


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Call this in a transaction that keeps other processes out."""
    # Importing these takes a quarter as long again as `wfc status` does, and they are needed once for each release.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)
