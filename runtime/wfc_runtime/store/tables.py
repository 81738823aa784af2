"""The tables.

What is asked about across runs has a column. The rest is JSON, in the format that its run's row names. Text from
recipes and agents is stored as bytes, which every database keeps exactly; a text column holds an inert copy.
"""

from typing import Any

from sqlalchemy import BigInteger, Double, MetaData, String, Table
from sqlmodel import Field, SQLModel

RUN_FORMAT = 2  # Of all of a run's JSON. A migration that changes it converts every run.

# Ids are searched by range, which takes byte order. A server's default order is that of some language.
RunId = String().with_variant(String(collation="C"), "postgresql")


def _part_of_a_run(*, primary_key: bool = True) -> Any:
    return Field(
        sa_type=RunId, foreign_key="wfc_runs.id", ondelete="CASCADE", primary_key=primary_key, index=not primary_key
    )


class Row(SQLModel):
    metadata = MetaData()  # Not the shared default: a program that embeds wfc may have tables of its own.


def table_of(row: type[Row]) -> Table:
    return Row.metadata.tables[str(row.__tablename__)]


class PlanRow(Row, table=True):
    __tablename__ = "wfc_plans"

    digest: str = Field(primary_key=True)
    data: bytes  # It names its own format.


class RunRow(Row, table=True):
    """Rewritten by every commit, so what is large or rarely changes lives in `LaunchRow`."""

    __tablename__ = "wfc_runs"

    id: str = Field(primary_key=True, sa_type=RunId)
    epoch: int
    format: int
    created: float = Field(sa_type=Double, index=True)
    recipe: str
    workspace: str
    dry: bool
    # The columns from here on change as the run moves.
    status: str
    parked_at: float | None = Field(sa_type=Double)
    updated: float = Field(sa_type=Double)
    label: str | None
    lines: int = Field(sa_type=BigInteger)
    seconds: float = Field(sa_type=Double)
    tokens: int = Field(sa_type=BigInteger)
    cost: float = Field(sa_type=Double)
    has_caveats: bool
    pauses: bytes | None  # None for a run that has not moved since 0.1.0.
    state: bytes


class LaunchRow(Row, table=True):
    __tablename__ = "wfc_launches"

    run: str = _part_of_a_run()
    plan: str = Field(foreign_key="wfc_plans.digest", index=True)
    inputs: str  # The start of each value, to search in.
    settings: bytes
    agents: bytes


class ExecutionRow(Row, table=True):
    __tablename__ = "wfc_executions"
    __table_args__ = ({"sqlite_with_rowid": False},)  # Small rows: an index beside them would cost each commit a page.

    run: str = _part_of_a_run()
    iterations: str = Field(primary_key=True)  # Such as "2.1".
    node: int = Field(primary_key=True)  # Its number in declaration order.
    attempt: int = Field(primary_key=True)
    live: bool
    reused: bool
    node_id: str
    kind: str
    agent: str | None  # For a watch, its handler.
    status: str
    started: float = Field(sa_type=Double)
    ended: float | None = Field(sa_type=Double)
    waited: float = Field(sa_type=Double)  # Seconds, for a person, in waits that are over.
    tokens: int | None = Field(sa_type=BigInteger)
    cost: float | None = Field(sa_type=Double)
    output_line: int | None = Field(sa_type=BigInteger)
    data: bytes


class NodeStateRow(Row, table=True):
    __tablename__ = "wfc_node_states"

    run: str = _part_of_a_run()
    node: int = Field(primary_key=True)
    item: str = Field(primary_key=True)
    data: bytes


class LineRow(Row, table=True):
    __tablename__ = "wfc_log"

    run: str = _part_of_a_run()
    number: int = Field(primary_key=True, sa_type=BigInteger)
    time: float = Field(sa_type=Double)
    node: int | None
    iterations: str
    attempt: int
    kind: str
    event: bytes | None
    parts: bytes | None  # In place of `text`, for a line that quotes earlier ones.
    text: bytes


class SpanRow(Row, table=True):
    """The checkpoints around a piece of work. The files themselves are in git."""

    __tablename__ = "wfc_spans"

    run: str = _part_of_a_run()
    opened: int = Field(primary_key=True, sa_type=BigInteger)
    data: bytes


class PackRow(Row, table=True):
    """What a checkpoint of a remote run adds, as a git pack."""

    __tablename__ = "wfc_packs"

    run: str = _part_of_a_run()
    checkpoint: str = Field(primary_key=True)
    data: bytes


class StopFileRow(Row, table=True):
    __tablename__ = "wfc_stop_files"

    run: str = _part_of_a_run()
    path_digest: str = Field(primary_key=True, index=True)  # A path can be too long for an index.


class RequestRow(Row, table=True):
    """The inbox: controls for a run that another process owns."""

    __tablename__ = "wfc_inbox"

    ticket: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    run: str = _part_of_a_run(primary_key=False)
    posted: float = Field(sa_type=Double)
    request: bytes
    answer: bytes | None


class WorkerRow(Row, table=True):
    """A queue that a worker serves."""

    __tablename__ = "wfc_worker_queues"

    id: int = Field(primary_key=True, sa_type=BigInteger)  # The worker's, in Procrastinate.
    queue: str = Field(primary_key=True)
    client: str  # The name on its connections.
    timeout: float = Field(sa_type=Double)  # Of its heartbeat.
