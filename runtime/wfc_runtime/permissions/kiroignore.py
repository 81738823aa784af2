"""`.kiroignore` files, which close files to agents in the syntax of `.gitignore`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from wfc_runtime.permissions import repository
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.settings.document import Document

FILE_NAME = ".kiroignore"
MAX_DEPTH = 4  # How deep they are looked for outside git, where nothing says which folders are the project's.
# Projects list these to spare the model their bulk, and no build works without them.
_FOR_BUILDS = re.compile(
    r"node_modules|\.?venv|vendor|target|build|dist|out|bin|obj|coverage|__pycache__|\.(git|next|nuxt|gradle|cache|tox)"
    r"|\.\w+_cache|\*\.(pyc|class|o|log|map|min\.js|min\.css|lock)|\w+\.lock|package-lock\.json|pnpm-lock\.yaml|go\.sum"
)


def top_files(workspace: Path) -> list[Path]:
    """The user's file and the one at the top of the workspace. Finding the others takes a search of every folder."""
    return [Path.home() / ".kiro" / "settings" / "kiroignore", workspace / FILE_NAME]


def ignore_rules(workspace: Path) -> list[Rule]:
    """The user's file, then the workspace's from the top down, so that the last pattern to match decides."""
    files = dict.fromkeys(top_files(workspace), Path())
    files |= {path: path.parent.relative_to(workspace) for path in _ignore_files(workspace)}
    patterns = {path: list(_patterns(path, folder)) for path, folder in files.items() if os.path.isfile(path)}
    lines = tuple(line for each in patterns.values() for line in each)
    source = " and ".join(str(path) for path, each in patterns.items() if each)
    return [
        Rule(capability, "deny", lines, source=source, syntax="gitignore", from_kiro=True)
        for capability in ("fs_read", "fs_write")
        if lines
    ]


def for_commands(rule: Rule) -> Rule:
    """An ignore rule without its patterns for dependencies and build output."""
    names = ((line, line.strip().removesuffix("/**").removesuffix("/*").rstrip("/")) for line in rule.match or ())
    kept = (line for line, name in names if line.startswith("!") or not _FOR_BUILDS.fullmatch(os.path.basename(name)))
    return replace(rule, match=tuple(kept))


def _ignore_files(workspace: Path) -> list[Path]:
    found = repository.files_named(str(workspace), FILE_NAME)
    paths = set(map(Path, _walk(workspace) if found is None else found))
    return sorted(paths, key=lambda path: (len(path.parts), path))


def _walk(workspace: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(workspace):
        is_deepest = len(Path(folder).relative_to(workspace).parts) == MAX_DEPTH
        subfolders[:] = [] if is_deepest else [name for name in subfolders if name[0] != "." and name != "node_modules"]
        if FILE_NAME in names:
            yield os.path.join(folder, FILE_NAME)


def _patterns(path: Path, folder: Path) -> Iterator[str]:
    """The file's patterns, as they would be written at the top of the workspace."""
    for line in Document.read(path).source.text.split("\n"):
        if not line.strip() or line.startswith("#"):
            continue
        if not folder.parts:
            yield line
            continue
        negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
        anywhere = "" if "/" in pattern.rstrip().rstrip("/") else "**/"
        prefix = re.sub(r"[*?\[\]\\]", r"\\\g<0>", folder.as_posix())
        yield f"{negation}/{prefix}/{anywhere}{pattern.lstrip('/')}"
