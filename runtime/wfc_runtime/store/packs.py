"""The files of remote runs, as git packs. Each has a checkpoint, less what earlier ones and the repository have."""

from collections.abc import Sequence

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import select

from wfc_runtime.store.store import Store
from wfc_runtime.store.tables import PackRow


def add_pack(store: Store, run_id: str, checkpoint: str, pack: bytes) -> None:
    """It needs no fence: a pack does nothing until a span, which only the run's owner can commit, names it."""
    with store.transaction() as connection:
        row = {"run": run_id, "checkpoint": checkpoint, "data": pack}
        connection.execute(insert(PackRow).values(row).on_conflict_do_nothing())


def packed_checkpoints(store: Store, run_id: str) -> Sequence[str]:
    with store.session() as session:
        return session.exec(select(PackRow.checkpoint).where(PackRow.run == run_id)).all()


def read_pack(store: Store, run_id: str, checkpoint: str) -> bytes:
    with store.session() as session:
        return session.get_one(PackRow, (run_id, checkpoint)).data
