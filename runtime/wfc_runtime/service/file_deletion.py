"""Removes the checkpoints and isolated copies of runs that are deleted."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from sqlmodel import col, select

from wfc_runtime.core.state import Settings
from wfc_runtime.service.remote.checkpoints import fetched_name
from wfc_runtime.service.workspace_settings import copies_folder
from wfc_runtime.store.deletion import RUNS_AT_ONCE
from wfc_runtime.store.store import Store
from wfc_runtime.store.tables import LaunchRow, SpanRow
from wfc_runtime.workspace.checkpoints.store import remove_store
from wfc_runtime.workspace.copies.layout import remove_path, remove_worktree
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.repository import Repository


def projects_with_files(store: Store, run_ids: Sequence[str]) -> dict[str, str]:
    """Where each of these runs was launched, if it has checkpoints."""
    has_spans = select(SpanRow.run).where(SpanRow.run == LaunchRow.run).exists()
    projects = {}
    with store.session() as session:
        for start in range(0, len(run_ids), RUNS_AT_ONCE):
            chosen = col(LaunchRow.run).in_(run_ids[start : start + RUNS_AT_ONCE])
            for run_id, encoded in session.exec(select(LaunchRow.run, LaunchRow.settings).where(chosen, has_spans)):
                settings = msgspec.json.decode(encoded, type=Settings)
                projects[run_id] = settings.project or settings.roots[0]
    return projects


def delete_files(projects: Mapping[str, str]) -> None:
    repository_of = functools.cache(_repository_of)
    for run_id, project in projects.items():
        repository, copies = repository_of(project), Path(copies_folder(run_id))
        for copy in copies.glob("*/"):
            if repository and copy.is_dir():
                remove_worktree(repository, copy)
        remove_path(copies)
        remove_store(run_id, repository)
        remove_store(fetched_name(run_id), repository)


def _repository_of(project: str) -> Repository | None:
    with contextlib.suppress(GitError):
        return Repository.around(Path(project))
    return None
