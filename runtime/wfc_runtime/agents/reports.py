"""The reports that a prompt asks of an agent that has no write tool."""

import os
import re
from collections.abc import Sequence

from wfc_runtime.permissions import repository
from wfc_runtime.permissions.path_patterns import is_inside

MAX_REPORTS = 50
_SUFFIXES = (".md", ".markdown", ".txt", ".rst", ".html", ".json", ".jsonl", ".yaml", ".yml", ".csv", ".xml", ".sarif")
_QUOTED = re.compile(r"""([`"])([^`"\n]{1,255})\1""")
_WORD = re.compile(r"[\w@+./-]+")


def reports_named(prompt: str, roots: Sequence[str]) -> tuple[str, ...]:
    """Documents in the workspace that `prompt` names, less those that are under version control."""
    text = prompt.replace(os.path.join(roots[0], ""), "./")  # The workspace's own path may hold spaces.
    names = [*(found[2] for found in _QUOTED.finditer(text)), *(word.rstrip(".") for word in _WORD.findall(text))]
    named = dict.fromkeys(name for name in names if name.lower().endswith(_SUFFIXES) and "\0" not in name)
    paths = dict.fromkeys(os.path.realpath(os.path.join(roots[0], name)) for name in named)
    reports = [path for path in paths if is_inside(path, roots) and not os.path.isdir(path)][:MAX_REPORTS]
    return tuple(path for path in reports if not (os.path.exists(path) and _is_tracked(path)))


def _is_tracked(path: str) -> bool:
    folder, name = os.path.split(path)
    return bool(repository.tracked_files(folder, [name]))
