"""The git settings that a confined command sees."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from wfc_runtime.sandbox.variables import looks_secret
from wfc_runtime.workspace.git import Git, split_paths

Setting = tuple[str, str]
# Of the user's own: who commits, and whatever decides what a commit holds.
_PERSONAL = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|safecrlf)|filter\..*|safe\.directory"
)
# These describe the real folder's layout, or hold a key.
_NOT_COPIED = re.compile(
    r"include(if)?\..*|core\.(bare|worktree|fsmonitor|splitindex)|extensions\.(refstorage|worktreeconfig)|.*\.extraheader"
)
_ESSENTIAL = ("core.", "extensions.", "user.")


def write_personal_settings(git: Git, real_home: str, home: Path) -> None:
    settings = _read(git, "global")
    _write(home / ".gitconfig", (each for each in settings if _PERSONAL.fullmatch(each[0])))
    (home / ".config/git").mkdir(parents=True, exist_ok=True)
    for key, name in (("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")):
        source = dict(settings).get(key, f"~/.config/git/{name}")
        with contextlib.suppress(OSError):
            shutil.copyfile(os.path.join(real_home, source.removeprefix("~/")), home / ".config/git" / name)


def write_repository_settings(git: Git, top: Path, path: Path, *, only_essential: bool) -> None:
    settings = [
        (key, value)
        for key, value in _read(git, "local", "worktree")
        if not (_NOT_COPIED.fullmatch(key) or looks_secret(value))
        and (key.startswith(_ESSENTIAL) or not only_essential)
    ]
    _write(path, [*settings, ("core.worktree", str(top)), ("gc.auto", "0"), ("maintenance.auto", "false")])


def _read(git: Git, *scopes: str) -> list[Setting]:
    fields = split_paths(git.run("config", "--list", "--show-scope", "-z"))
    entries = (entry.partition("\n") for scope, entry in zip(fields[::2], fields[1::2], strict=True) if scope in scopes)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _write(path: Path, settings: Iterable[Setting]) -> None:
    text = ""
    for key, value in settings:
        group, _, name = key.rpartition(".")
        section, dot, subsection = group.partition(".")
        text += f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]"
        text += f"\n\t{name} = {_quoted(value)}\n"
    path.write_bytes(os.fsencode(text))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
