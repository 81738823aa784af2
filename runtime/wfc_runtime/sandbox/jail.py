"""What the sandbox needs of the operating system."""

import os
import shlex
import socket
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from wfc_runtime.sandbox.walls import Mode


class Unavailable(Exception):
    """There is no sandbox. The text says why."""

    def __init__(self, why: str, fix: str = "") -> None:
        super().__init__(why)
        self.fix = fix

    def with_fix(self) -> str:
        return f"there is no sandbox: {self}" + (f"; {self.fix}" if self.fix else "")


class GitFolder(Struct, frozen=True):
    """A private folder that stands in for a repository's `.git`."""

    real: str
    private: str  # Beneath the jail's `shared` folder.
    borrowed: dict[str, str]  # Names in it that show real files or folders, read-only.


class Command(Struct, frozen=True):
    argv: list[str]
    cwd: str
    env: dict[str, str]
    modes: dict[str, Mode] = {}  # On top of the jail's walls. They can only narrow those.
    git_folders: list[GitFolder] = []
    git_mode: Mode = "write"


class Jail(Protocol):
    """One turn's walls, loopback and processes. Making one starts it, or raises `Unavailable`."""

    home: Path  # Where wfc finds the private home folder.
    proxy: socket.socket  # Listens where commands can reach it.

    def fix(self) -> str:
        """What to do if it does not hold."""

    def script(self, command: Command, path: Path) -> None:
        """Write a script for `/bin/sh` that runs the command inside."""

    def open_port(self, port: int) -> socket.socket | None:
        """Let commands reach this port of the machine's. The caller must forward any listener that is returned."""

    def is_standing(self) -> bool: ...

    def is_busy(self) -> bool:
        """Whether a confined process may be running."""

    def clear(self) -> None:
        """End every confined process."""

    def close(self) -> None: ...


def write_script(path: Path, argv: list[str], redirections: str = "") -> None:
    path.write_bytes(os.fsencode(f"exec {shlex.join(argv)} {redirections}\n"))
