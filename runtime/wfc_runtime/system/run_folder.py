"""What this machine keeps about a run outside the database, for the user's eyes alone."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import platformdirs


def run_folder(run_id: str, *, create: bool = True) -> Path:
    folder = _all_runs() / run_id
    if create and not folder.is_dir():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def remove_run_folder(run_id: str) -> None:
    shutil.rmtree(run_folder(run_id, create=False), ignore_errors=True)


def having_folders(run_ids: Iterable[str]) -> set[str]:
    """Quick for thousands of runs."""
    with contextlib.suppress(OSError):
        return set(os.listdir(_all_runs())).intersection(run_ids)
    return set()


def _all_runs() -> Path:
    return platformdirs.user_state_path("wfc") / "runs"
