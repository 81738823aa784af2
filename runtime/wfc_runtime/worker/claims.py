"""Keeps a worker that has lost its runs from acting for them."""

import asyncio

from wfc_runtime.engine.journal import StoreError
from wfc_runtime.store.store import Store


async def confirm_claim(store: Store) -> None:
    """If the worker froze after it committed a piece of work's start, another may have done the work since."""
    try:
        store.check_locks()
    except StoreError:
        await asyncio.Event().wait()  # Until the owner finds the same and cancels it. Raising would fail the step.
