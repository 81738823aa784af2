"""Starts the `git` program. Every call blocks, so the event loop makes them through a thread."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Self

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line

# A step may have written the repository's settings, and these two can name a program.
NO_PROGRAMS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}
# The other `GIT_` variables point at some repository, as they do when wfc is started from a hook.
_INHERITED = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_AUTHOR_", "GIT_COMMITTER_")
_FULL_BYTES = 2**16


class GitError(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__(message, code="git_error")


class Git:
    """git as run in one folder, with given settings and variables."""

    def __init__(
        self, folder: Path, settings: Mapping[str, str] = NO_PROGRAMS, variables: Mapping[str, str] | None = None
    ) -> None:
        self.folder = folder
        self._settings = settings
        self._variables = variables or {}

    def using(self, settings: Mapping[str, str] | None = None, **variables: str | Path) -> Self:
        added = {name: str(value) for name, value in variables.items()}
        return type(self)(self.folder, {**self._settings, **(settings or {})}, {**self._variables, **added})

    def start(self, *arguments: str, umask: int = -1) -> "Call":
        """Several calls that are started before any is finished run at once."""
        try:
            process = subprocess.Popen(
                ["git", *arguments],
                cwd=self.folder,
                env=self._environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                umask=umask,
                start_new_session=True,  # Ctrl-C must not end the checkpoint that it leads to.
            )
        except OSError as error:
            raise GitError(f"git could not be started in {self.folder}: {error.strerror}") from None
        return Call(process, arguments[0], [self._variables.get("GIT_DIR", self.folder), self.folder])

    def run(self, *arguments: str, stdin: bytes = b"", accept: Collection[int] = (0,)) -> bytes:
        return self.start(*arguments).finish(stdin, accept)

    def text(self, *arguments: str, stdin: bytes = b"", accept: Collection[int] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, accept=accept)).removesuffix("\n")

    def _environment(self) -> dict[str, str]:
        variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(_INHERITED)
        }
        variables["GIT_CONFIG_COUNT"] = str(len(self._settings))
        for number, (key, value) in enumerate(self._settings.items()):
            variables[f"GIT_CONFIG_KEY_{number}"], variables[f"GIT_CONFIG_VALUE_{number}"] = key, value
        return {**variables, "GIT_OPTIONAL_LOCKS": "0", **self._variables}


class Call:
    """A git command that has been started."""

    def __init__(self, process: subprocess.Popen[bytes], name: str, folders: Iterable[str | Path]) -> None:
        """`folders` are where it may write."""
        assert process.stdin and process.stdout
        self.stdin, self.stdout = process.stdin, process.stdout
        self._process = process
        self._name, self._folders = name, folders

    def finish(self, stdin: bytes = b"", accept: Collection[int] = (0,)) -> bytes:
        output, errors = self._process.communicate(stdin)
        if self._process.returncode not in accept:
            if full := next(filter(_is_on_a_full_disk, self._folders), None):
                raise GitError(f"the disk that holds {full} is full")
            said = one_line(errors.decode(errors="replace"), 400) or f"exit code {self._process.returncode}"
            raise GitError(f"git {self._name} failed: {said}")
        return output

    def abandon(self) -> None:
        self._process.kill()
        self._process.communicate()


def _is_on_a_full_disk(folder: str | Path) -> bool:
    return os.path.isdir(folder) and shutil.disk_usage(folder).free < _FULL_BYTES


def split_paths(output: bytes) -> list[str]:
    """What a command with `-z` printed. Bytes that are not UTF-8 survive as surrogates."""
    return os.fsdecode(output).split("\0")[:-1]


def join_paths(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
