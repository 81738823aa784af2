"""What this machine keeps about a run outside the database, for the user's eyes alone."""

import shutil
from pathlib import Path

import platformdirs


def run_folder(run_id: str, *, create: bool = True) -> Path:
    folder = platformdirs.user_state_path("wfc") / "runs" / run_id
    if create and not folder.is_dir():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def remove_run_folder(run_id: str) -> None:
    shutil.rmtree(run_folder(run_id, create=False), ignore_errors=True)
