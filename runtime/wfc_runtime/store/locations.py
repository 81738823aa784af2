"""From what a user gives as `--db` to a database."""

import importlib.util
import os
import re
from pathlib import Path

import platformdirs

from wfc_compiler.errors import Refusal
from wfc_runtime.store.database import Database
from wfc_runtime.store.sqlite import Sqlite


def default_location() -> str:
    return os.environ.get("WFC_DB") or str(platformdirs.user_state_path("wfc") / "runs.db")


def open_database(location: str, client: str) -> Database:
    """`location` is a path or a URL. `client` is this process's name on a server."""
    location = location.strip()
    scheme, is_url, rest = location.partition("://")
    if is_url and scheme.lower().partition("+")[0] in ("postgresql", "postgres"):
        return _open_postgres(rest, client)
    if re.search(r"^postgres(ql)?:|\bpassword *=", scheme):  # As a file's name, it would put a password on show.
        raise Refusal("give a Postgres database as a URL: postgresql://USER:PASSWORD@HOST:PORT/NAME", code="usage")
    if is_url and scheme != "sqlite":
        raise Refusal(f"wfc cannot store runs in {scheme}; give a file's path or a postgresql:// URL", code="usage")
    return Sqlite(Path(rest.removeprefix("/") if is_url else location).expanduser().resolve())


def _open_postgres(address: str, client: str) -> Database:
    if not (importlib.util.find_spec("psycopg") and importlib.util.find_spec("procrastinate")):
        raise Refusal(
            "Postgres needs wfc's `postgres` extra; in wfc's source folder: pip install '.[postgres]'",
            code="missing_dependency",
        )
    from wfc_runtime.store.postgres import Postgres

    return Postgres(address, client)
