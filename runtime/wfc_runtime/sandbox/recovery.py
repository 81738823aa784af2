"""Settles a run's sandboxes before something else of the run starts: those in use, and those that a crash left."""

import asyncio
import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.blocks import Block
from wfc_runtime.sandbox.enclosure import STATE_FILE, Enclosure, State
from wfc_runtime.sandbox.sandbox import SANDBOXES, SET_ASIDE, Sandbox
from wfc_runtime.sandbox.set_aside import remove_tree
from wfc_runtime.system.environment import inheritable, kept_environment
from wfc_runtime.system.folder_lock import lock_folder
from wfc_runtime.system.run_folder import run_folder


async def settle_sandboxes(context: WorkContext) -> None:
    for sandbox in list(Sandbox.in_use):
        if sandbox.context.site.run_id == context.site.run_id:
            await sandbox.settle()
    for block in await recover_sandboxes(context.site.run_id):
        context.note_block(block.reason, block.rule_in(context.site.workspace))


async def recover_sandboxes(run_id: str) -> list[Block]:
    run = run_folder(run_id, create=False)
    blocks = []
    for folder in (run / SANDBOXES).iterdir() if (run / SANDBOXES).is_dir() else ():
        env = kept_environment(run_id) or inheritable()
        blocks += await asyncio.to_thread(_recover, folder.resolve(), env, run.resolve() / SET_ASIDE)
    return blocks


def _recover(folder: Path, env: Mapping[str, str], aside: Path) -> list[Block]:
    with contextlib.ExitStack() as stack:
        try:
            stack.callback(os.close, lock_folder(folder))
        except OSError:  # It is in use, or has just been closed.
            return []
        try:
            state = msgspec.convert(json.loads((folder / STATE_FILE).read_bytes()), State)
        except (OSError, ValueError, msgspec.ValidationError):  # It ran no command.
            remove_tree(folder)
            return []
        return Enclosure(state, folder, env, aside).close()
