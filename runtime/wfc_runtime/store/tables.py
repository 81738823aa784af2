"""The tables. Text from recipes and agents is stored as bytes, which every database keeps exactly."""

from sqlalchemy import BigInteger, Double, MetaData, String
from sqlmodel import Field, SQLModel

# Ids are searched by range, which takes byte order. A server's default order is that of some language.
RunId = String().with_variant(String(collation="C"), "postgresql")


class Row(SQLModel):
    metadata = MetaData()  # Not the shared default: a program that embeds wfc may have tables of its own.


class PlanRow(Row, table=True):
    __tablename__ = "wfc_plans"

    digest: str = Field(primary_key=True)
    data: bytes


class RunRow(Row, table=True):
    """Rewritten by every commit, so what is large or rarely changes lives in `LaunchRow`."""

    __tablename__ = "wfc_runs"

    id: str = Field(primary_key=True, sa_type=RunId)
    created: float = Field(sa_type=Double, index=True)
    recipe: str
    workspace: str
    status: str
    epoch: int
    parked_at: float | None = Field(sa_type=Double)
    state: bytes


class LaunchRow(Row, table=True):
    __tablename__ = "wfc_launches"

    run: str = Field(primary_key=True, sa_type=RunId)
    plan: str
    settings: bytes
    crew: bytes


class ExecutionRow(Row, table=True):
    __tablename__ = "wfc_executions"
    __table_args__ = ({"sqlite_with_rowid": False},)  # Small rows: an index beside them would cost each commit a page.

    run: str = Field(primary_key=True, sa_type=RunId)
    iterations: str = Field(primary_key=True)  # Such as "2.1".
    node: int = Field(primary_key=True)  # Its number in declaration order.
    attempt: int = Field(primary_key=True)
    live: bool
    output_line: int | None = Field(sa_type=BigInteger)
    data: bytes


class NodeStateRow(Row, table=True):
    __tablename__ = "wfc_node_states"

    run: str = Field(primary_key=True, sa_type=RunId)
    node: int = Field(primary_key=True)
    item: str = Field(primary_key=True)
    data: bytes


class LineRow(Row, table=True):
    __tablename__ = "wfc_log"

    run: str = Field(primary_key=True, sa_type=RunId)
    number: int = Field(primary_key=True, sa_type=BigInteger)
    time: float = Field(sa_type=Double)
    node: int | None
    iterations: str
    kind: str
    text: bytes
    attempt: int = Field(sa_column_kwargs={"server_default": "1"})
    event: bytes | None


class RequestRow(Row, table=True):
    """The inbox: controls for a run that another process owns."""

    __tablename__ = "wfc_inbox"

    ticket: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    run: str = Field(sa_type=RunId)
    posted: float = Field(sa_type=Double)
    request: bytes
    answer: bytes | None


class WorkerRow(Row, table=True):
    """A workspace that a worker serves."""

    __tablename__ = "wfc_workers"

    id: int = Field(primary_key=True, sa_type=BigInteger)  # The worker's, in Procrastinate.
    queue: str = Field(primary_key=True)
    client: str  # The name on its connections.
    timeout: float = Field(sa_type=Double)  # Of its heartbeat.


plans, runs, launches, executions, node_states, log, inbox, workers = (
    Row.metadata.tables[str(row.__tablename__)]
    for row in (PlanRow, RunRow, LaunchRow, ExecutionRow, NodeStateRow, LineRow, RequestRow, WorkerRow)
)


def dotted(iterations: tuple[int, ...]) -> str:
    return ".".join(map(str, iterations))
