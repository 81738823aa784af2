"""Makes the private `.git`, and tells when either it or the real one has changed."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_runtime.sandbox.git.refs import Refs, read_refs
from wfc_runtime.sandbox.git.settings import write_repository_settings
from wfc_runtime.sandbox.jail import GitFolder
from wfc_runtime.workspace.git import join_paths, split_paths
from wfc_runtime.workspace.repository import Repository

Versions = dict[str, tuple[int, int, int]]
# What says that a merge or the like is under way. These travel both ways.
OPERATION_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_OF_WORKTREE = (*OPERATION_FILES, "index", "ORIG_HEAD", "FETCH_HEAD", "logs/HEAD", "info/sparse-checkout")
_OF_REPOSITORY = ("shallow", "logs/refs/stash", "info/exclude", "info/attributes")
_BORROWED = {"real/objects": "objects", "real/lfs": "lfs", "hooks": "hooks", "modules": "modules"}
# Recipes keep notes in `.git`, where they can never be committed. Git obeys no file with such a name.
_NOTE_SUFFIXES = (".json", ".md", ".txt", ".log", ".yaml", ".yml", ".csv", ".diff", ".patch")
_GIT_FOLDERS = ("objects", "real", "hooks", "info", "lfs", "modules", "worktrees", "rr-cache", "wfc", "refs", "logs")


class PrivateCopy(Struct, kw_only=True):
    root: str
    folder: GitFolder
    hidden: list[str]  # What was hidden when it was made.
    skipped: list[str]  # Tracked files that commands cannot see, and that git must not take for deleted.
    refs: Refs  # As they were last carried back.
    floor: Refs  # What must not be lost.
    own_stashes: list[str]
    versions: Versions
    real_versions: Versions  # Emptied once the two differ.


def paths_needed(repository: Repository) -> Iterator[Path]:
    yield from (repository.git_dir, repository.top / ".git", *repository.object_folders())
    yield from (repository.common_dir / name for name in _BORROWED.values())
    for folder in repository.workspace.parents:
        if folder.is_relative_to(repository.top):
            files = (folder / name for name in (".gitignore", ".gitattributes"))
            yield from (file for file in files if not file.is_symlink())


def make_copy(
    repository: Repository,
    folder: Path,
    hidden: list[str],
    is_shown: Callable[[str], bool],
    earlier: PrivateCopy | None,
    *,
    hides_settings: bool,
) -> PrivateCopy:
    real = real_versions(repository)
    refs = read_refs(repository.git.run)
    _write_refs(refs, folder)
    _copy(
        repository.git_dir, folder, (*_OF_WORKTREE, *(each.name for each in repository.git_dir.glob("sharedindex.*")))
    )
    _copy(repository.git_dir, folder, _notes_in(str(repository.git_dir)))
    _copy(repository.common_dir, folder, _OF_REPOSITORY)
    _write(folder / "objects/info/alternates", "../real/objects\n")
    write_repository_settings(repository.git, repository.top, folder / "config", only_essential=hides_settings)
    sources = {name: os.path.realpath(repository.common_dir / source) for name, source in _BORROWED.items()}
    borrowed = {name: source for name, source in sources.items() if os.path.isdir(source)}
    skipped = _skip_unseen(repository, folder, hidden, is_shown) if hidden or repository.prefix else []
    return PrivateCopy(
        root=str(repository.workspace),
        folder=GitFolder(str(repository.git_dir), str(folder), borrowed),
        hidden=hidden,
        skipped=skipped,
        refs=refs,
        floor=_floor(refs, earlier),
        own_stashes=list(earlier.own_stashes) if earlier else [],
        versions=versions_in(str(folder)),
        real_versions=real,
    )


def real_versions(repository: Repository) -> Versions:
    """Git replaces a reference by renaming, so its folder's time is enough."""
    common = repository.common_dir
    paths = [repository.git_dir / name for name in ("HEAD", "index", "reftable", *OPERATION_FILES)]
    paths += (common / name for name in ("packed-refs", "reftable", "config", "logs/refs/stash"))
    paths += (repository.git_dir / name for name in _notes_in(str(repository.git_dir)))
    return _versions([*map(str, paths), *(folder for folder, _, _ in os.walk(common / "refs"))])


def versions_in(folder: str) -> Versions:
    paths = _files_in(folder, without=set(_GIT_FOLDERS) - {"refs", "logs"})
    return {os.path.relpath(path, folder): version for path, version in _versions(paths).items()}


def is_note(name: str) -> bool:
    return name.endswith(_NOTE_SUFFIXES) and name.partition("/")[0].lower() not in _GIT_FOLDERS


def _notes_in(folder: str) -> list[str]:
    paths = (path for path in _files_in(folder, without=_GIT_FOLDERS) if not os.path.islink(path))
    return list(filter(is_note, (os.path.relpath(path, folder) for path in paths)))


def _files_in(folder: str, without: Container[str]) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        if parent == folder:
            folders[:] = [name for name in folders if name not in without]
        yield from (os.path.join(parent, name) for name in files)


def _versions(paths: Iterable[str]) -> Versions:
    versions = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            versions[path] = (status.st_ino, status.st_ctime_ns, status.st_size)
    return versions


def _floor(refs: Refs, earlier: PrivateCopy | None) -> Refs:
    """What the turn found, and whatever others have done since."""
    if earlier is None:
        return refs
    tips = {
        name: earlier.floor.tips.get(name) if tip == earlier.refs.tips.get(name) else tip
        for name, tip in refs.tips.items()
    }
    head = earlier.floor.head if refs.head == earlier.refs.head else refs.head
    return replace(refs, head=head, tips={name: tip for name, tip in tips.items() if tip})


def _write_refs(refs: Refs, folder: Path) -> None:
    (folder / "refs/heads").mkdir(parents=True)
    _write(folder / "HEAD", f"{refs.head}\n" if refs.is_detached else f"ref: {refs.head}\n")
    _write(folder / "packed-refs", "".join(f"{tip} {name}\n" for name, tip in refs.tips.items()))
    for name, target in refs.aliases.items():
        _write(folder / name, f"ref: {target}\n")


def _skip_unseen(repository: Repository, folder: Path, hidden: list[str], is_shown: Callable[[str], bool]) -> list[str]:
    names = tuple(filter(None, map(repository.path_of, hidden)))
    patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
    _write(folder / "info/exclude", "".join(f"\n/{pattern}" for pattern in patterns))
    git = repository.without_filters().using({"core.splitIndex": "false"}, GIT_INDEX_FILE=folder / "index")
    tracked = (entry[2:] for entry in split_paths(git.run("ls-files", "-t", "-z")) if entry.startswith("H "))
    suspects = (name for name in tracked if not name.startswith(repository.prefix) or name.startswith(names))
    if skipped := [name for name in suspects if not is_shown(f"{repository.top}/{name}")]:
        git.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=join_paths(skipped))
    return skipped


def _copy(source: Path, target: Path, names: Iterable[str]) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            shutil.copy2(source / name, target / name)  # Git compares the index's time with the files'.


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(os.fsencode(text))
