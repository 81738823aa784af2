"""Which workspaces may have their recipes, plans, agents and settings run."""

import hashlib
import os
import shlex
from pathlib import Path

import platformdirs

from wfc_compiler.errors import Refusal


class Untrusted(Refusal):
    def __init__(self, workspace: Path) -> None:
        super().__init__(
            f"this run would use files from {workspace}, which can start programs, and that folder is not trusted.\n"
            f"If you trust it, run: wfc trust --workspace {shlex.quote(str(workspace))}",
            code="untrusted",
        )


def is_trusted(workspace: Path) -> bool:
    """Trust is for one folder, so that a repository cloned beneath a trusted one gets none."""
    return _marker(workspace).exists()


def set_trusted(workspace: Path, trusted: bool) -> None:
    marker = _marker(workspace)
    try:
        if trusted:
            marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            marker.write_bytes(os.fsencode(workspace) + b"\n")
        else:
            marker.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"cannot write {marker}: {error.strerror}", code="file_error") from None


def _marker(workspace: Path) -> Path:
    return platformdirs.user_state_path("wfc") / "trusted" / hashlib.sha256(os.fsencode(workspace)).hexdigest()
