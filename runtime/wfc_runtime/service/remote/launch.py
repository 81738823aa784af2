"""Prepares a run for `wfc run --remote`. Nothing of the run's starts here, so no coding agent need be installed."""

import asyncio
import contextlib
import os
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.resolution import resolve_agents
from wfc_runtime.config import FILE_NAME, load_config_file
from wfc_runtime.core.state import Checkpointing, Remote
from wfc_runtime.engine.journal import StoredRun, new_run_id
from wfc_runtime.service.launch import Options, Target, new_record, settings_for
from wfc_runtime.service.protection import protecting
from wfc_runtime.service.workspace_settings import setup_note
from wfc_runtime.workspace.checkpoints.packs import export_pack
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.store import CheckpointStore, remove_store
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.origin import origin_name, published_commits
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.repository import Repository, require_repository
from wfc_runtime.workspace.trust import Untrusted, is_trusted


async def prepare_remote_run(target: Target, project: Project, options: Options) -> StoredRun:
    return await asyncio.to_thread(_prepare, target, project, options)


def _prepare(target: Target, project: Project, options: Options) -> StoredRun:
    recipe, workspace, config, run_id = target.plan.recipe, project.workspace, project.config, new_run_id()
    if options.worktree or len(project.roots) > 1:
        raise Refusal("a remote run has a clone to itself and no other folder; leave out --worktree and --add-dir")
    if config.checkpoints.enabled is False:
        message = "a remote run's files travel as checkpoints, and wfc.toml has `enabled = false` under [checkpoints]"
        raise Refusal(message, code="no_checkpoint")
    repository = require_repository(workspace, "--remote")
    # A back end in the launcher's personal settings says only what is installed on this machine.
    backend = options.choices.backend or load_config_file(workspace / FILE_NAME).backend
    choices = replace(options.choices, backend=backend)
    agents = resolve_agents(recipe, workspace, config, choices, vetted=target.vetted, elsewhere=True)
    if (target.from_workspace or agents.uses_workspace) and not (options.trust or is_trusted(workspace)):
        raise Untrusted(workspace)
    agents, notes = _without_personal_servers(protecting(agents, recipe, target.files, workspace), repository.top)
    if note := setup_note(target.plan, project, worktree=True):
        notes.append(note)
    settings = settings_for(recipe, project.roots, config.limits, options)
    limit = config.checkpoints.max_transfer_bytes
    remote, pack = _first_checkpoint(repository, run_id, limit)
    settings = replace(
        settings,
        inputs={name: _portable(value, workspace) for name, value in settings.inputs.items()},
        project=str(workspace),
        trusted=True,
        checkpoints=Checkpointing(repository.prefix, limit, copies=""),  # Each worker says where its own go.
        worktree=config.worktree,
        remote=remote,
    )
    record = new_record(target.plan, settings, time.time(), label=options.label, run_id=run_id)
    record.agents, record.first_pack = msgspec.json.encode(agents), pack
    record.run.state.unvetted = () if target.vetted else tuple(target.plan.nodes)
    for note in notes:
        record.run.log(None, "note", note)
    return record


def _first_checkpoint(repository: Repository, run_id: str, limit: int) -> tuple[Remote, bytes]:
    if (name := origin_name(repository)) is None:
        raise GitError("--remote needs a repository that workers can clone; name it with: git remote add origin URL")
    if (commit := repository.head().commit) is None:
        raise GitError("--remote needs a commit to start from, and the repository has none")
    published = published_commits(repository, commit)
    try:
        store = CheckpointStore.find_or_create(run_id, repository)
        with contextlib.closing(Scanner(store, repository, max_file_bytes=limit)) as scanner:
            start = scanner.take()
        return Remote(name, start, published, store.umask), export_pack(store, start, known=published, limit=limit)
    except OSError as error:
        raise Refusal(f"cannot take a checkpoint to send, so no run was started: {error}", code="file_error") from None
    except Refusal as refusal:
        advice = ". Push what is large, or have git ignore it" if refusal.code == "too_large" else ""
        raise Refusal(f"no run was started, since {refusal}{advice}", code=refusal.code) from None
    finally:
        remove_store(run_id, repository)


def _without_personal_servers(agents: AgentSet, top: Path) -> tuple[AgentSet, list[str]]:
    """A server's definition is read as it starts, since it may hold keys, and so it has to be in the clone."""
    specs, left_out = {}, set[str]()
    for name, spec in agents.specs.items():
        kept = {server: file for server, file in spec.servers.items() if Path(file).is_relative_to(top)}
        specs[name] = replace(spec, servers=kept)
        left_out |= spec.servers.keys() - kept.keys()
    notes = [f"the MCP server `{name}` is defined outside the repository, so the worker lacks it" for name in left_out]
    return replace(agents, specs=specs), sorted(notes)


def _portable(value: Any, workspace: Path) -> Any:
    """An input that names a file of the workspace has to name the worker's."""
    is_file = isinstance(value, str) and os.path.isabs(value) and os.path.lexists(value)
    return os.path.relpath(value, workspace) if is_file and Path(value).is_relative_to(workspace) else value
