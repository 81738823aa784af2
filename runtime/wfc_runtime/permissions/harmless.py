"""The few commands that need no rule where there is no sandbox, because they only look at the repository."""

import os

from wfc_runtime.permissions import repository
from wfc_runtime.permissions.files import FileJudge
from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.shell import Command

_WHOLE_COMMANDS = (("pwd",), ("git", "branch"), ("git", "branch", "--show-current"))
_GIT_SUBCOMMANDS = ("status", "diff", "log", "show", "merge-base", "rev-parse", "ls-files")
# These write a file, start a program or read a file that they name.
_UNSAFE_OPTIONS = ("--out", "--ext", "--textconv", "--no-index", "--help", "--exclude-", "--resolve", "-O", "-X")
# With no options but these, they show names and never contents.
_NAMES_ONLY = ("--oneline", "--short", "--porcelain", "--branch", "--stat", "--name-only", "--name-status", "-s", "-n")


def only_looks(command: Command, files: FileJudge) -> bool:
    words = command.words
    if words in _WHOLE_COMMANDS:
        return True
    if words[0] != "git" or "".join(words[1:2]) not in _GIT_SUBCOMMANDS or command.expands:
        return False
    if any(word.startswith((*_UNSAFE_OPTIONS, "~")) for word in words):
        return False
    # Given a path outside its repository, `git diff` compares any two folders. A revision may end in `:PATH`.
    paths = [".", *words[2:], *(word.partition(":")[2] for word in words[2:])]
    for folder in command.folders:
        if folder is None or not all(_is_open(os.path.join(folder, path), files) for path in paths):
            return False
    return not (files.is_restricted("fs_read") and _shows_contents(words) and _may_reach_hidden(files))


def _is_open(path: str, files: FileJudge) -> bool:
    spelled, places = files.places(path)
    is_in_workspace = all(is_inside(place, files.roots[:1]) for place in places)
    return is_in_workspace and not files.restrictions_on("fs_read", spelled, *places)


def _shows_contents(words: tuple[str, ...]) -> bool:
    if words[1] not in ("status", "log"):
        return words[1] in ("diff", "show")
    return any(word.startswith("-") and word not in _NAMES_ONLY and not word[1:].isdigit() for word in words)


def _may_reach_hidden(files: FileJudge) -> bool:
    tracked = repository.tracked_files(files.roots[0])
    return tracked is None or any(map(files.hides, tracked))
