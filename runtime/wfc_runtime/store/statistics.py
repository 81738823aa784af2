"""Sums over the executions of many runs."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, func, select
from sqlmodel import col

from wfc_compiler.text import inert
from wfc_runtime.core.state import FINAL
from wfc_runtime.store.tables import ExecutionRow, RunRow


class NodeSums(NamedTuple):
    recipe: str
    node: str
    runs: int
    executions: int
    failures: int
    seconds: float
    tokens: int | None
    cost: float | None


def node_sums(
    connection: Connection, kinds: Collection[str], recipe: str | None, workspace: str | None
) -> list[NodeSums]:
    """For each node of these kinds, in its recipe's order: the work that was really done, in runs that have ended."""
    status = col(ExecutionRow.status)
    conditions: list[Any] = [
        col(RunRow.status).in_(FINAL),
        ~col(RunRow.dry),
        col(ExecutionRow.kind).in_(kinds),
        ~col(ExecutionRow.reused),
        status.in_(FINAL),
    ]
    if recipe is not None:
        conditions.append(col(RunRow.recipe) == inert(recipe))
    if workspace is not None:
        conditions.append(col(RunRow.workspace) == inert(workspace))
    query = (
        select(
            col(RunRow.recipe),
            col(ExecutionRow.node_id),
            func.count(col(ExecutionRow.run).distinct()),
            func.count(),
            func.count(case((status == "failed", 1))),
            func.sum(col(ExecutionRow.ended) - col(ExecutionRow.started) - col(ExecutionRow.waited)),
            func.sum(col(ExecutionRow.tokens)),
            func.sum(col(ExecutionRow.cost)),
        )
        .join_from(ExecutionRow, RunRow)
        .where(*conditions)
        .group_by(col(RunRow.recipe), col(ExecutionRow.node_id))
        .order_by(func.max(col(ExecutionRow.node)))
    )
    return [NodeSums._make(row) for row in connection.execute(query)]
