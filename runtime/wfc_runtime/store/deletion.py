"""Deletes runs that have ended, and gives their space back, even on a disk that is full."""

import logging
from collections.abc import Sequence

from sqlmodel import col, delete, select

from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.journal import OutOfSpace, StoreError
from wfc_runtime.store.store import Store
from wfc_runtime.store.tables import LaunchRow, LineRow, PlanRow, RunRow

RUNS_AT_ONCE = 2000
LINES_AT_ONCE = 100  # When there is no room to record more.

logger = logging.getLogger(__name__)


def ended_before(store: Store, when: float) -> Sequence[str]:
    with store.session() as session:
        ended = select(RunRow.id).where(col(RunRow.status).in_(FINAL), RunRow.updated <= when)
        return session.exec(ended.order_by(col(RunRow.created).desc())).all()


def delete_runs(store: Store, run_ids: Sequence[str]) -> list[str]:
    """Returns those that were deleted, which leaves out any that has not ended."""
    deleted = []
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        batch = run_ids[start : start + RUNS_AT_ONCE]
        try:
            deleted += _delete(store, batch)
        except OutOfSpace:
            store.database.release_reserve()
            deleted += [run_id for run_id in batch if _delete_in_pieces(store, run_id)]
    _shrink(store)
    for run_id in deleted:
        store.database.forget(run_id)
    return deleted


def _delete(store: Store, run_ids: Sequence[str]) -> list[str]:
    has_ended = col(RunRow.id).in_(run_ids), col(RunRow.status).in_(FINAL)
    with store.session() as session:
        plans = session.exec(select(LaunchRow.plan).where(col(LaunchRow.run).in_(run_ids)).distinct()).all()
        present = select(RunRow.id).where(col(RunRow.id).in_(run_ids))
        before = set(session.exec(present))
        session.exec(delete(RunRow).where(*has_ended))  # The foreign keys take the rest with it.
        deleted = before - set(session.exec(present))
        # Waits for any launch that is relying on a plan, so that the next statement sees it.
        theirs = col(PlanRow.digest).in_(plans)
        session.exec(select(PlanRow.digest).where(theirs).order_by(PlanRow.digest).with_for_update())
        in_use = select(LaunchRow.run).where(LaunchRow.plan == PlanRow.digest).exists()
        session.exec(delete(PlanRow).where(theirs, ~in_use))
    return [run_id for run_id in run_ids if run_id in deleted]


def _delete_in_pieces(store: Store, run_id: str) -> bool:
    """A deletion needs room to be recorded in, so each piece makes room for the next."""
    if not (release := store.lock(run_id)):  # It keeps a retry from starting on half a run.
        return False
    try:
        with store.session() as session:
            row = session.get(RunRow, run_id)
        if row is None or row.status not in FINAL:
            return False
        # From the end, since a line can quote earlier ones.
        for start in reversed(range(0, row.lines, LINES_AT_ONCE)):
            _shrink(store)
            with store.session() as session:
                session.exec(delete(LineRow).where(col(LineRow.run) == run_id, col(LineRow.number) >= start))
        _shrink(store)
        return bool(_delete(store, [run_id]))
    finally:
        release()


def _shrink(store: Store) -> None:
    try:
        with store.translated_errors():
            store.database.shrink()
    except StoreError as error:  # The space is free within the file, and later runs will use it.
        logger.warning("could not shrink the run database: %s", error)
