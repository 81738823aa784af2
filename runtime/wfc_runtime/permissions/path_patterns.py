"""Matches rules with paths. Each matcher is compiled once, since a sandbox asks about whole trees."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence

import bracex
from pathspec import GitIgnoreSpec
from wcmatch import glob

from wfc_runtime.permissions.rules import Rule

Matcher = Callable[[str], bool]  # Of an absolute path.
_LEADING_FOLDERS = re.compile(r"(?:[^/*?\[{\\]*(?:/|\Z))*")


def rule_matcher(rule: Rule, roots: Sequence[str]) -> Matcher:
    """A rule that restricts is read widely: in any case of letters, and with a leading `**` reaching past the roots."""
    if rule.syntax == "gitignore":
        return _ignore_matcher(rule.match or (), roots)
    included = glob_matcher(rule.match or (), roots, widely=rule.restricts)
    excluded = glob_matcher(rule.exclude, roots, widely=not rule.restricts)
    return lambda path: (rule.match is None or included(path)) and not excluded(path)


def glob_matcher(patterns: Iterable[str], roots: Sequence[str], *, widely: bool = False) -> Matcher:
    """Globs, relative to any root unless they start with `/` or `~`. A folder's pattern covers what is in it."""
    globs: list[str] = []
    clues: set[str] = set()
    for pattern in patterns:
        leading = leading_folder(pattern)
        rest = pattern[len(leading) :].rstrip("/")
        for root in ["/"] if widely and pattern.startswith("**") else roots:
            folder = os.path.normpath(os.path.join(root, os.path.expanduser(leading)))
            # The path has its links resolved, so the folder must too. An allow rule gets that only outside the roots,
            # where a step cannot have planted the link.
            folders = {folder, os.path.realpath(folder)} if widely or not is_inside(folder, roots) else {folder}
            globs += (os.path.join(glob.escape(each), rest, "**") for each in folders)
            clues.update(_clue(ending, each) for ending in bracex.expand(rest, limit=0) or [""] for each in folders)
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | (glob.IGNORECASE if widely else glob.CASE)
    compiled = glob.compile(globs, flags=flags, limit=0)
    # A glob takes twenty times as long as a search for plain text, which rules out nearly every file of a tree.
    has_clue = re.compile("|".join(map(re.escape, sorted(clues))) if clues else "(?!)").search
    return lambda path: bool(has_clue(path.casefold())) and compiled.match(f"{path}/")


def leading_folder(pattern: str) -> str:
    """The part before its first wildcard."""
    leading = _LEADING_FOLDERS.match(pattern)
    assert leading
    return leading[0]


def is_inside(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(os.path.join(folder, "")) for folder in folders)


def escape_path(path: str) -> str:
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", path)


def _clue(pattern: str, folder: str) -> str:
    """Plain text, in lower case, that is part of every path that the pattern matches beneath the folder."""
    return max(re.split(r"\[.*\]|\\.|[*?/]", pattern), key=len).casefold() or os.path.basename(folder).casefold()


def _ignore_matcher(lines: Sequence[str], roots: Sequence[str]) -> Matcher:
    spec = GitIgnoreSpec.from_lines(line.lower() for line in lines)
    is_ignored_folder = functools.cache(spec.match_file)

    def is_ignored(path: str, root: str) -> bool:
        names = path[len(root) :].strip("/").lower().split("/")
        # As in git, nothing brings back a file whose folder is ignored.
        folders = ("/".join(names[:end]) + "/" for end in range(1, len(names)))
        own = "/".join(names) + ("/" if os.path.isdir(path) else "")
        return any(map(is_ignored_folder, folders)) or spec.match_file(own)

    return lambda path: any(path != root and is_inside(path, [root]) and is_ignored(path, root) for root in roots)
