"""Brings a database's tables up to date. Alembic is imported only when they are not."""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from wfc_runtime.engine.journal import StoreError

REVISIONS = ("0001", "0002")  # Oldest first; add each new file in `versions`.
VERSION_TABLE = "wfc_version"


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    revision = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if revision is not None and revision not in REVISIONS:
        raise StoreError(f"the run database was written by a newer wfc (revision {revision}); upgrade wfc to open it")
    return revision == REVISIONS[-1]


def upgrade(connection: Connection) -> None:
    """Call this in a transaction that keeps other processes out."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
