"""Keep every attempt of a node, give columns to what is asked about, and tie each row to its run.

Every table but the plans is made anew and filled from the old one, since SQLite cannot add a foreign key.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    case,
    func,
    insert,
    literal,
    or_,
    select,
)

from wfc_compiler.text import inert
from wfc_runtime.store.migrations import release_0_1

revision = "0002"
down_revision = "0001"

RunId = String().with_variant(String(collation="C"), "postgresql")
Json = dict[str, Any]

RUNS_AT_ONCE = 100
OLD_TABLES = ("runs", "launches", "entries", "memories", "log", "inbox", "workers")
# A worker of 0.1.0 reads `wfc_workers` with each heartbeat, and stops its work and prints the error if that fails.
STOP_OLD_WORKERS = """
    CREATE FUNCTION wfc_upgraded() RETURNS TABLE (id bigint, queue varchar, client varchar, timeout float8) AS $$
    BEGIN
        RAISE 'a newer wfc has upgraded this database, so this worker takes no more runs. Stop it, and upgrade wfc';
    END $$ LANGUAGE plpgsql;
    CREATE VIEW wfc_workers AS SELECT * FROM wfc_upgraded()
"""


def upgrade() -> None:
    old = _set_aside()
    new = _create_tables()
    connection = op.get_bind()
    plans = Table("wfc_plans", MetaData(), autoload_with=connection)
    for digest, packed in connection.execute(select(plans)).all():
        nodes = release_0_1.nodes_of(json.loads(zlib.decompress(packed)))
        runs = connection.scalars(select(old["launches"].c.run).where(old["launches"].c.plan == digest)).all()
        for start in range(0, len(runs), RUNS_AT_ONCE):
            _convert_runs(runs[start : start + RUNS_AT_ONCE], nodes, old, new)
    _copy_log(old, new)
    for table in old.values():
        op.drop_table(table.name)
    if connection.dialect.name == "postgresql":
        op.execute(STOP_OLD_WORKERS)


def _set_aside() -> dict[str, Table]:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":  # Waits for the commits in progress, and keeps later ones out.
        op.execute(f"LOCK TABLE {', '.join(f'wfc_{name}' for name in OLD_TABLES)}")
    op.drop_index("ix_wfc_runs_created")
    for name in OLD_TABLES:
        op.rename_table(f"wfc_{name}", f"wfc_old_{name}")
        if connection.dialect.name == "postgresql":
            op.execute(f"ALTER INDEX wfc_{name}_pkey RENAME TO wfc_old_{name}_pkey")
    return {name: Table(f"wfc_old_{name}", MetaData(), autoload_with=connection) for name in OLD_TABLES}


def _run(**options: Any) -> Column[str]:
    return Column("run", RunId, ForeignKey("wfc_runs.id", ondelete="CASCADE"), nullable=False, **options)


def _create_tables() -> dict[str, Table]:
    tables = [
        op.create_table(
            "wfc_runs",
            Column("id", RunId, primary_key=True),
            Column("epoch", Integer, nullable=False),
            Column("format", Integer, nullable=False),
            Column("created", Double, nullable=False, index=True),
            Column("recipe", String, nullable=False),
            Column("workspace", String, nullable=False),
            Column("dry", Boolean, nullable=False),
            Column("status", String, nullable=False),
            Column("parked_at", Double),
            Column("updated", Double, nullable=False),
            Column("label", String),
            Column("lines", BigInteger, nullable=False),
            Column("seconds", Double, nullable=False),
            Column("tokens", BigInteger, nullable=False),
            Column("cost", Double, nullable=False),
            Column("has_caveats", Boolean, nullable=False),
            Column("pauses", LargeBinary),
            Column("state", LargeBinary, nullable=False),
        ),
        op.create_table(
            "wfc_launches",
            _run(primary_key=True),
            Column("plan", String, ForeignKey("wfc_plans.digest"), nullable=False, index=True),
            Column("inputs", String, nullable=False),
            Column("settings", LargeBinary, nullable=False),
            Column("agents", LargeBinary, nullable=False),
        ),
        op.create_table(
            "wfc_executions",
            _run(primary_key=True),
            Column("iterations", String, primary_key=True),
            Column("node", Integer, primary_key=True),
            Column("attempt", Integer, primary_key=True),
            Column("live", Boolean, nullable=False),
            Column("reused", Boolean, nullable=False),
            Column("node_id", String, nullable=False),
            Column("kind", String, nullable=False),
            Column("agent", String),
            Column("status", String, nullable=False),
            Column("started", Double, nullable=False),
            Column("ended", Double),
            Column("waited", Double, nullable=False),
            Column("tokens", BigInteger),
            Column("cost", Double),
            Column("output_line", BigInteger),
            Column("data", LargeBinary, nullable=False),
            sqlite_with_rowid=False,
        ),
        op.create_table(
            "wfc_node_states",
            _run(primary_key=True),
            Column("node", Integer, primary_key=True),
            Column("item", String, primary_key=True),
            Column("data", LargeBinary, nullable=False),
        ),
        op.create_table(
            "wfc_log",
            _run(primary_key=True),
            Column("number", BigInteger, primary_key=True),
            Column("time", Double, nullable=False),
            Column("node", Integer),
            Column("iterations", String, nullable=False),
            Column("attempt", Integer, nullable=False),
            Column("kind", String, nullable=False),
            Column("event", LargeBinary),
            Column("parts", LargeBinary),
            Column("text", LargeBinary, nullable=False),
        ),
        op.create_table(
            "wfc_spans",
            _run(primary_key=True),
            Column("opened", BigInteger, primary_key=True),
            Column("data", LargeBinary, nullable=False),
        ),
        op.create_table(
            "wfc_packs",
            _run(primary_key=True),
            Column("checkpoint", String, primary_key=True),
            Column("data", LargeBinary, nullable=False),
        ),
        op.create_table(
            "wfc_stop_files",
            _run(primary_key=True),
            Column("path_digest", String, primary_key=True, index=True),
        ),
        op.create_table(
            "wfc_inbox",
            Column("ticket", BigInteger, primary_key=True, autoincrement=False),
            _run(index=True),
            Column("posted", Double, nullable=False),
            Column("request", LargeBinary, nullable=False),
            Column("answer", LargeBinary),
        ),
        op.create_table(
            "wfc_worker_queues",
            Column("id", BigInteger, primary_key=True),
            Column("queue", String, primary_key=True),
            Column("client", String, nullable=False),
            Column("timeout", Double, nullable=False),
        ),
    ]
    return {table.name.removeprefix("wfc_"): table for table in tables}


def _convert_runs(
    ids: Sequence[str], nodes: Sequence[release_0_1.Node], old: dict[str, Table], new: dict[str, Table]
) -> None:
    runs = _read(old["runs"].c.id, ids)
    launches, entries, memories = (_read(old[name].c.run, ids) for name in ("launches", "entries", "memories"))
    converted: dict[str, list[Json]] = {"runs": [], "launches": [], "executions": [], "node_states": []}
    for run in ids:
        [row], [launch] = runs[run], launches[run]
        settings = json.loads(launch["settings"])
        inputs = "\n".join(inert(value[:1000]) for value in settings.get("inputs", {}).values())
        states = [(memory, release_0_1.convert_memory(json.loads(memory["data"]))) for memory in memories[run]]
        has_caveats = any("caveats" in state for _, state in states)
        converted["runs"].append(_run_row(row) | {"dry": settings.get("dry", False), "has_caveats": has_caveats})
        converted["launches"].append({"inputs": inputs, "agents": launch.pop("crew")} | launch)
        converted["executions"] += _execution_rows(entries[run], nodes)
        converted["node_states"] += [memory | {"item": "", "data": _encode(state)} for memory, state in states]
    for name, values in converted.items():
        if values:
            op.get_bind().execute(insert(new[name]), values)


def _read(run: Column[str], ids: Sequence[str]) -> dict[str, list[Json]]:
    """The rows of that column's table, by run."""
    found = defaultdict(list)
    for row in op.get_bind().execute(select(run.table).where(run.in_(ids))).mappings():
        found[row[run.name]].append(dict(row))
    return found


def _run_row(row: Json) -> Json:
    state = json.loads(row["state"])
    return row | {
        "epoch": row["epoch"] + 1,  # A process of 0.1.0 that still drives the run finds that it has lost it.
        "format": 2,
        "updated": state.get("clock", 0),
        "label": inert(state["label"]) if state.get("label") else None,
        "lines": state.get("log_size", 0),
        "seconds": state.get("seconds", 0),
        "tokens": state.get("usage", {}).get("tokens", 0),
        "cost": state.get("usage", {}).get("cost", 0),
        "pauses": None if row["status"] in ("running", "paused") else b"[]",
    }


def _execution_rows(entries: list[Json], nodes: Sequence[release_0_1.Node]) -> list[Json]:
    rows = {(row["node"], tuple(map(int, filter(None, row["iterations"].split("."))))): row for row in entries}
    converted = release_0_1.convert_entries(nodes, {key: json.loads(row["data"]) for key, row in rows.items()})
    executions = []
    for key, (live, data) in converted.items():
        node, usage = nodes[key[0]], data.get("usage")
        columns = {
            "attempt": 1,
            "live": live,
            "reused": False,
            "waited": 0,
            "node_id": inert(node.id),
            "kind": node.kind,
            "agent": node.agent and inert(node.agent),
            "status": data.pop("status", "pending"),
            "started": data.pop("started", 0),
            "ended": data.pop("ended", None),
            "tokens": None if usage is None else usage.get("tokens", 0),
            "cost": None if usage is None else usage.get("cost", 0),
        }
        executions.append(rows[key] | columns | {"data": _encode(data)})
    return executions


def _copy_log(old: dict[str, Table], new: dict[str, Table]) -> None:
    log, events = old["log"], []
    for status in release_0_1.STATUSES:
        with_error = f"{status}: ".encode()
        says_so = or_(log.c.text == status.encode(), func.substr(log.c.text, 1, len(with_error)) == with_error)
        events.append(((log.c.kind == "status") & says_so, _encode(release_0_1.status_event(status))))
    lines = select(*log.c, literal(1), case(*events)).where(log.c.run.in_(select(new["runs"].c.id)))
    op.execute(insert(new["log"]).from_select([*log.c.keys(), "attempt", "event"], lines))


def _encode(data: Json) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()
