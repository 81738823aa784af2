"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, String

revision = "0001"
down_revision = None

RunId = String().with_variant(String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "wfc_plans",
        Column("digest", String, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "wfc_runs",
        Column("id", RunId, primary_key=True),
        Column("created", Double, nullable=False, index=True),
        Column("recipe", String, nullable=False),
        Column("workspace", String, nullable=False),
        Column("status", String, nullable=False),
        Column("epoch", Integer, nullable=False),
        Column("parked_at", Double),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "wfc_launches",
        Column("run", RunId, primary_key=True),
        Column("plan", String, nullable=False),
        Column("settings", LargeBinary, nullable=False),
        Column("crew", LargeBinary, nullable=False),
    )
    op.create_table(
        "wfc_entries",
        Column("run", RunId, primary_key=True),
        Column("iterations", String, primary_key=True),
        Column("node", Integer, primary_key=True),
        Column("output_line", BigInteger),
        Column("data", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "wfc_memories",
        Column("run", RunId, primary_key=True),
        Column("node", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "wfc_log",
        Column("run", RunId, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("time", Double, nullable=False),
        Column("node", Integer),
        Column("iterations", String, nullable=False),
        Column("kind", String, nullable=False),
        Column("text", LargeBinary, nullable=False),
    )
    op.create_table(
        "wfc_inbox",
        Column("ticket", BigInteger, primary_key=True, autoincrement=False),
        Column("run", RunId, nullable=False),
        Column("posted", Double, nullable=False),
        Column("request", LargeBinary, nullable=False),
        Column("answer", LargeBinary),
    )
    op.create_table(
        "wfc_workers",
        Column("id", BigInteger, primary_key=True),
        Column("queue", String, primary_key=True),
        Column("client", String, nullable=False),
        Column("timeout", Double, nullable=False),
    )
