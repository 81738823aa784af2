"""Finds the files that an agent's `resources` name."""

import glob
import os
from pathlib import Path

from wfc_runtime.catalog.agent_file import AgentFile


def resource_files(resource: str, folder: str | Path) -> list[str]:
    pattern = os.path.expanduser(resource.partition("://")[2])
    matches = [] if "\0" in pattern else glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    return [os.path.join(folder, match) for match in sorted(matches)]


def anchored_resources(file: AgentFile, workspace: Path) -> tuple[str, ...]:
    """Patterns start from the workspace. One that matches only from the agent file's folder is made to start there."""
    anchored = []
    for resource in file.resources.values():
        scheme, _, pattern = resource.partition("://")
        if not resource_files(resource, workspace) and resource_files(resource, file.path.parent):
            resource = f"{scheme}://{os.path.join(glob.escape(str(file.path.parent)), pattern)}"
        anchored.append(resource)
    return tuple(anchored)
