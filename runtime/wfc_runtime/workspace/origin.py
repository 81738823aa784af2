"""The repository that clones on different machines have in common: its name, and what to fetch from it."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

from wfc_compiler.text import one_line
from wfc_runtime.system.processes import OutputTooLarge, Spawner
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.repository import Repository

NETWORK_SECONDS = 1800

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<host>[^/]*?)(?::\d*)?/(?P<path>.*)", re.IGNORECASE)
_SCP_FORM = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?P<path>.*)")
_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@", re.IGNORECASE)


def repository_name(url: str, folder: Path) -> str:
    """The same over SSH and HTTPS, and free of any password. A relative path starts from `folder`."""
    match = _URL.fullmatch(url) or _SCP_FORM.fullmatch(url)
    if match and match["host"]:
        name = f"{match['host'].lower()}/{match['path'].strip('/')}"
    else:
        name = os.path.abspath(folder / (unquote(f"/{match['path']}") if match else url))
    return name.removesuffix(".git").rstrip("/")


def is_path(url: str) -> bool:
    return not (_URL.fullmatch(url) or _SCP_FORM.fullmatch(url))


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub(r"\1", text)


def origin_name(repository: Repository) -> str | None:
    url = repository.git.text("remote", "get-url", "origin", accept=(0, 2))
    return repository_name(url, repository.top) if url else None


def published_commits(repository: Repository, commit: str) -> tuple[str, ...]:
    """The latest of `commit` and its ancestors that `origin` had when it was last fetched from."""
    listed = repository.git.text("rev-list", "--boundary", commit, "--not", "--remotes=origin").split()
    return tuple(each[1:] for each in listed if each.startswith("-")) if listed else (commit,)


async def fetch_commits(repository: Repository, commits: Collection[str]) -> None:
    """No ref changes."""
    only_objects = ("--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
    await network_git(repository.top, "fetch", *only_objects, "origin", *commits)


async def network_git(folder: Path, command: str, *arguments: str) -> None:
    """Unlike `Git`, it has the user's own ways to sign in, and can be cancelled."""
    spawner, argv = Spawner(), ["git", command, "--quiet", *arguments]
    try:
        exited = await spawner.run(argv, cwd=str(folder), env={"GIT_TERMINAL_PROMPT": "0"}, timeout=NETWORK_SECONDS)
    except TimeoutError:
        raise GitError(f"git {command} took more than {NETWORK_SECONDS // 60} minutes") from None
    except (OSError, OutputTooLarge) as error:
        raise GitError(f"git {command} could not run: {error}") from None
    if exited.code:
        said = without_credentials(exited.stderr.decode(errors="replace"))
        raise GitError(f"git {command} failed: {one_line(said, 400).rstrip('.')}")
