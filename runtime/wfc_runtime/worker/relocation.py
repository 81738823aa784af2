"""Moves the paths in a remote run to where its present worker has the files."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.core.run import Run
from wfc_runtime.engine.storable import map_texts
from wfc_runtime.worker.folders import RunFolder

Move = Callable[[Any], Any]


def relocate_run(run: Run, folder: RunFolder, max_file_bytes: int) -> None:
    """The log stays as it was written, so the texts that are read from it are moved for each owner anew."""
    settings, here = run.settings, str(folder.path)
    assert settings.remote and settings.checkpoints
    elsewhere = [each for each in settings.remote.folders if each != here]
    run.settings = replace(
        settings,
        roots=(str(folder.top / settings.checkpoints.prefix),),
        checkpoints=replace(settings.checkpoints, copies=str(folder.copies), max_file_bytes=max_file_bytes),
        remote=replace(settings.remote, folders=(*elsewhere, here)),
    )
    if not elsewhere:
        return
    move = _mover(elsewhere, here)
    run.state.answers = move(run.state.answers)
    for execution in run.executions.values():
        if _move_fields(execution, move):
            run.touch(execution)
    for state in list(run.node_states.values()):
        if _move_fields(state, move):
            run.remember(state.node, state.item)


def relocated_agents(agents: AgentSet, run: Run, folder: RunFolder) -> AgentSet:
    """They were read in the launcher's clone, or if a revision added them, perhaps in some worker's."""
    settings = run.settings
    assert settings.remote and settings.checkpoints and settings.project
    depth = settings.checkpoints.prefix.count("/")
    launcher = os.path.normpath(Path(settings.project, *[".."] * depth))
    move = _mover([launcher, *(str(RunFolder(Path(each)).top) for each in settings.remote.folders)], str(folder.top))
    specs = {name: replace(move(spec), prompt=spec.prompt) for name, spec in agents.specs.items()}
    return replace(agents, specs=specs, programs=move(agents.programs), rules=move(agents.rules))


def _move_fields(value: Struct, move: Move) -> bool:
    """Whether any changed."""
    changes = {name: new for name in value.__struct_fields__ if (new := move(old := getattr(value, name))) != old}
    for name, new in changes.items():
        setattr(value, name, new)
    return bool(changes)


def _mover(old_folders: Collection[str], new_folder: str) -> Move:
    longest_first = sorted(old_folders, key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-]|\.\w)")
    return lambda value: map_texts(value, lambda text: pattern.sub(lambda _: new_folder, text))
