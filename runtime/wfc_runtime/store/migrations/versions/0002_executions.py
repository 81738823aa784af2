"""Keep every attempt of a node, and give the log's lines typed events."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Integer,
    LargeBinary,
    String,
    Table,
    column,
    func,
    or_,
    select,
    table,
)

from wfc_runtime.store.migrations import release_0_1

revision = "0002"
down_revision = "0001"

RunId = String().with_variant(String(collation="C"), "postgresql")

plans = table("wfc_plans", column("digest"), column("data"))
launches = table("wfc_launches", column("run"), column("plan"))
entries = table("wfc_entries", *map(column, ("run", "iterations", "node", "output_line", "data")))
memories = table("wfc_memories", column("run"), column("node"), column("data"))
log = table("wfc_log", column("kind"), column("text", LargeBinary), column("event", LargeBinary))


def upgrade() -> None:
    executions = op.create_table(
        "wfc_executions",
        Column("run", RunId, primary_key=True),
        Column("iterations", String, primary_key=True),
        Column("node", Integer, primary_key=True),
        Column("attempt", Integer, primary_key=True),
        Column("live", Boolean, nullable=False),
        Column("output_line", BigInteger),
        Column("data", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    node_states = op.create_table(
        "wfc_node_states",
        Column("run", RunId, primary_key=True),
        Column("node", Integer, primary_key=True),
        Column("item", String, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.add_column("wfc_log", Column("attempt", Integer, nullable=False, server_default="1"))
    op.add_column("wfc_log", Column("event", LargeBinary))
    connection = op.get_bind()
    for digest, packed in connection.execute(select(plans)).all():
        nodes = release_0_1.nodes_of(json.loads(zlib.decompress(packed)))
        for run in connection.scalars(select(launches.c.run).where(launches.c.plan == digest)).all():
            _convert_entries(run, nodes, executions)
            _convert_memories(run, node_states)
    _add_status_events()
    op.drop_table("wfc_entries")
    op.drop_table("wfc_memories")


def _convert_entries(run: str, nodes: Sequence[release_0_1.Node], executions: Table) -> None:
    found = op.get_bind().execute(select(entries).where(entries.c.run == run))
    rows = {(row.node, tuple(map(int, filter(None, row.iterations.split("."))))): row for row in found}
    converted = release_0_1.convert_entries(nodes, {key: json.loads(row.data) for key, row in rows.items()})
    new = [
        {**rows[key]._asdict(), "attempt": 1, "live": live, "data": _encode(data)}
        for key, (live, data) in converted.items()
    ]
    op.bulk_insert(executions, new)


def _convert_memories(run: str, node_states: Table) -> None:
    found = op.get_bind().execute(select(memories).where(memories.c.run == run))
    new = [
        {**row._asdict(), "item": "", "data": _encode(release_0_1.convert_memory(json.loads(row.data)))}
        for row in found
    ]
    op.bulk_insert(node_states, new)


def _add_status_events() -> None:
    for status in release_0_1.STATUSES:
        with_error = f"{status}: ".encode()
        says_so = or_(log.c.text == status.encode(), func.substr(log.c.text, 1, len(with_error)) == with_error)
        event = _encode(release_0_1.status_event(status))
        op.execute(log.update().where(log.c.kind == "status", says_so).values(event=event))


def _encode(data: dict[str, Any]) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()
