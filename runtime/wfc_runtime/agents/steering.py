"""Kiro's steering files: a project's standing instructions, and the user's."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.settings.document import Document

STEERING_FOLDER = Path(".kiro", "steering")
_FILE_REFERENCE = re.compile(r"#\[\[file:([^\]\n]+)\]\]")


class _FrontMatter(Struct, rename="camel"):
    inclusion: str = "always"
    file_match_pattern: str | list[str] = []
    description: str = ""


class Steering(Struct, frozen=True):
    path: str
    is_users: bool  # It is from the home folder, and not from a repository.
    applies: str = ""  # When, in words for the model. Empty for always.


def steering_for(roots: Sequence[str], prompt: str) -> list[Steering]:
    """Those that always apply come first. Of two with one name, the workspace's wins."""
    users = _files_in(Path.home())
    found: list[Steering] = []
    for root in roots:
        for name, path in _files_in(Path(root)).items():
            users.pop(name, None)
            found += _steering(path, prompt, is_users=False)
    found[:0] = [each for path in users.values() for each in _steering(path, prompt, is_users=True)]
    return sorted(found, key=lambda steering: bool(steering.applies))


def referenced_files(text: str, workspace: str) -> list[str]:
    """The files that a steering file brings in with `#[[file:PATH]]`."""
    return [os.path.join(workspace, path.strip()) for path in _FILE_REFERENCE.findall(text) if "\0" not in path]


def _files_in(root: Path) -> dict[Path, Path]:
    folder = root / STEERING_FOLDER
    return {path.relative_to(folder): path for path in sorted(folder.rglob("[!.]*.md"))}


def _steering(path: Path, prompt: str, *, is_users: bool) -> Iterator[Steering]:
    try:
        front = Document.read(path).convert(_FrontMatter)
    except Refusal:
        front = _FrontMatter()  # Better that a step sees too much of its project's rules than too little.
    inclusion, patterns = front.inclusion.lower(), front.file_match_pattern
    if re.search(rf"(?<![\w/])[#/]{re.escape(path.stem)}(?![\w/-])", prompt):
        yield Steering(str(path), is_users)
    elif inclusion == "filematch":
        listed = patterns if isinstance(patterns, str) else ", ".join(patterns)
        yield Steering(str(path), is_users, f"when you work on files that match {listed}")
    elif inclusion == "auto":
        yield Steering(str(path), is_users, f"when your task is about this: {front.description}")
    elif inclusion != "manual":
        yield Steering(str(path), is_users)
