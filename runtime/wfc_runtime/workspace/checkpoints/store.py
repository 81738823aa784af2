"""A run's checkpoints: a bare git repository that only wfc uses.

A checkpoint is a commit. Its parent is the user's `HEAD`, its message names their branch, and its tree has:

    files/      links, and files with the usual permissions
    0600/ ...   files with other permissions
    folders/    empty folders
    skipped/    a note for each file that is too large or unreadable
    index/      the user's index
    unrecorded  what was there besides, such as ignored files

Nothing in it depends on the time, so the same state always has the same id.
"""

import contextlib
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import platformdirs
from msgspec import Struct

from wfc_runtime.workspace.checkpoints.versions import Change, Version, is_beneath
from wfc_runtime.workspace.git import NO_PROGRAMS, Call, Git, GitError, split_paths
from wfc_runtime.workspace.repository import Head, Repository

INDEX, UNRECORDED = "index", "unrecorded"

_SETTINGS = NO_PROGRAMS | {
    "core.attributesFile": os.devnull,
    "core.compression": "1",
    "core.fileMode": "true",
    "core.fsync": "objects,pack-metadata",
    "core.protectNTFS": "false",
    "core.quotePath": "false",
}
_NO_CONVERSIONS = "* -text -eol -filter -ident -working-tree-encoding\n"


class Unrecorded(NamedTuple):
    """Paths that may hold files which a checkpoint lacks, and the places within them that it does have."""

    paths: frozenset[str]
    except_for: frozenset[str]

    def covers(self, path: str) -> bool:
        return is_beneath(path, self.paths) and not is_beneath(path, self.except_for)

    def encode(self) -> bytes:
        return json.dumps([sorted(self.paths), sorted(self.except_for)]).encode()


class Delta(Struct):
    """From one checkpoint to another."""

    files: dict[str, Change[Version]]
    index: dict[str, Change[str]]  # Each entry is `MODE ID`.


class CheckpointStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.objects = path / "objects"
        self.object_format, self.umask = self.read_note("format")
        self.git = _git_in(path)

    @classmethod
    def create(cls, path: Path, object_format: str, umask: int) -> Self:
        """`umask` says which permissions are the usual ones."""
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _git_in(path).run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        (path / "info").mkdir(exist_ok=True)
        (path / "info" / "attributes").write_text(_NO_CONVERSIONS)
        _write_json(path / "format.json", [object_format, umask])
        return cls(path)

    @classmethod
    def find(cls, run_id: str, repository: Repository | None) -> Self | None:
        return next((cls(place) for place in _places(run_id, repository) if (place / "format.json").exists()), None)

    @classmethod
    def find_or_create(
        cls, run_id: str, repository: Repository, *, shared: bool = False, umask: int | None = None
    ) -> Self:
        """A repository holds its runs' checkpoints itself if machines share it, or if hard links cannot reach it."""
        if found := cls.find(run_id, repository):
            return found
        place = _in_data_folder(run_id)
        nearest = next(folder for folder in place.parents if folder.exists())
        if shared or nearest.stat().st_dev != repository.common_dir.stat().st_dev:
            place = _in_repository(repository, run_id)
        if umask is None:  # git made `HEAD` under the same one as the files that it checked out.
            permissions = stat.S_IMODE((repository.git_dir / "HEAD").stat().st_mode) & 0o666
            umask = ~(permissions | (permissions & 0o444) >> 2) & 0o777
        return cls.create(place, repository.object_format, umask)

    def at(self, top: Path, index: Path) -> Git:
        """git for the files in `top` as they are on disk, with no conversion."""
        return _git_in(self.path, top).using(GIT_WORK_TREE=top, GIT_INDEX_FILE=index)

    def write_note(self, name: str, value: object) -> None:
        """Keep a little JSON that matters on this machine only."""
        _write_json(self.path / f"{name}.json", value)

    def read_note(self, name: str) -> Any:
        try:
            return json.loads((self.path / f"{name}.json").read_bytes())
        except FileNotFoundError:
            return None

    # Objects.

    def borrow(self, repository: Repository) -> None:
        """Hard-link the repository's objects, which then outlive whatever it prunes."""
        for folder in repository.object_folders():
            link_objects(folder, self.objects)
        self._keep_shallow(repository.common_dir)

    def inherit(self, other: "CheckpointStore") -> None:
        link_objects(other.objects, self.objects)
        self._keep_shallow(other.path)

    def lend(self, repository: Repository, objects: Iterable[str]) -> None:
        """Give the repository those of `objects` that it has not got, and all that they need."""
        if missing := missing_objects(repository.git, objects):
            revisions = "".join(f"{name}\n" for name in missing).encode() + repository.git.run(
                "rev-parse", "--not", "--all"
            )
            both = self.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=_quoted(repository.common_dir / "objects"))
            pack = both.run("pack-objects", "--revs", "--local", "--stdout", "--quiet", stdin=revisions)
            repository.git.run("unpack-objects", "-q", stdin=pack)

    def add_file(self, path: str) -> str:
        """Store a file of any size, and return its blob."""
        return self.git.text("hash-object", "-w", "--no-filters", "--", path)

    def reader(self) -> "Reader":
        return Reader(self)

    def tree(self, checkpoint: str, part: str) -> str:
        """git drops a folder with nothing in it, so a part may be missing."""
        found = self.git.text("rev-parse", "--quiet", "--verify", f"{checkpoint}:{part}", accept=(0, 1))
        return found or self.git.text("mktree")

    # Checkpoints.

    def heads(self, checkpoints: Sequence[str]) -> dict[str, Head]:
        heads = {}
        asked = "".join(f"{name}\n" for name in checkpoints).encode()
        shown = ("log", "--no-walk=unsorted", "--stdin", "-z", "--format=%H%x00%P%x00%B")
        fields = split_paths(self.git.run(*shown, stdin=asked)) if checkpoints else []
        for checkpoint, parent, branch in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            heads[checkpoint] = Head(parent or None, branch or None)
        return heads

    def unrecorded(self, checkpoints: Sequence[str]) -> dict[str, Unrecorded]:
        decoded: dict[bytes, Unrecorded] = {}
        found = {}
        with self.reader() as reader:
            for checkpoint in checkpoints:
                text = reader.read(f"{checkpoint}:{UNRECORDED}")
                if text not in decoded:
                    decoded[text] = Unrecorded(*map(frozenset, json.loads(text)))
                found[checkpoint] = decoded[text]
        return found

    def versions(self, checkpoint: str, *, outside_files: bool = False) -> dict[str, Version]:
        """Every path of a checkpoint; or with `outside_files`, those that `files/` does not hold."""
        left_out = (INDEX, UNRECORDED, "files") if outside_files else (INDEX, UNRECORDED)
        parts = set(split_paths(self.git.run("ls-tree", "-z", "--name-only", checkpoint))).difference(left_out)
        return {
            path: self.version_in(part, entry)
            for part in parts
            for path, entry in self.entries(checkpoint, part).items()
        }

    def entries(self, checkpoint: str, part: str) -> dict[str, str]:
        """`MODE ID` by path."""
        entries = {}
        for line in split_paths(self.git.run("ls-tree", "-r", "-z", checkpoint, f"{part}/")):
            entry, _, place = line.partition("\t")
            mode, _, name = entry.split()
            entries[place.partition("/")[2]] = f"{mode} {name}"
        return entries

    def deltas(self, pairs: Sequence[tuple[str, str]]) -> list[Delta]:
        deltas = []
        for changes in self.tree_changes(pairs):
            delta = Delta({}, {})
            for place, change in changes.items():
                part, _, path = place.partition("/")
                if part == INDEX:
                    delta.index[path] = change
                elif part != UNRECORDED:
                    # A path whose kind or permissions changed has left one part and entered another.
                    old, new = delta.files.get(path, (None, None))
                    delta.files[path] = Change(
                        self.version_in(part, change.old) if change.old else old,
                        self.version_in(part, change.new) if change.new else new,
                    )
            deltas.append(delta)
        return deltas

    def tree_changes(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, Change[str]]]:
        """For each pair of commits, the entries that differ, as `MODE ID`."""
        asked = "".join(f"{new} {old}\n" for old, new in pairs).encode()
        output = self.git.run("diff-tree", "-r", "-z", "--always", "--stdin", stdin=asked) if pairs else b""
        found: list[dict[str, Change[str]]] = []
        fields = iter(split_paths(output))
        for field in fields:
            if field.startswith(":"):
                old_mode, new_mode, old, new, letter = field[1:].split()
                found[-1][next(fields)] = Change(
                    None if letter == "A" else f"{old_mode} {old}", None if letter == "D" else f"{new_mode} {new}"
                )
            else:
                found.append({})
        if len(found) != len(pairs):
            raise GitError(f"the checkpoints in {self.path} are damaged: some are missing")
        return found

    def place_of(self, path: str, version: Version) -> str:
        """Where in a checkpoint's tree it goes."""
        if version.kind == "folder":
            return f"folders/{path}"
        if version.kind == "skipped":
            return f"skipped/{path}"
        usual = version.kind == "link" or version.permissions == self.usual_permissions(version.git_mode)
        return f"files/{path}" if usual else f"{version.permissions:04o}/{path}"

    def version_in(self, part: str, entry: str) -> Version:
        mode, blob = entry.split()
        if part == "folders":
            return Version("folder", blob)
        if part == "skipped":
            return Version("skipped", blob)
        if mode == "120000":
            return Version("link", blob)
        return Version("file", blob, self.usual_permissions(mode) if part == "files" else int(part, 8))

    def usual_permissions(self, git_mode: str) -> int:
        return (0o777 if git_mode == "100755" else 0o666) & ~int(self.umask)

    def _keep_shallow(self, git_dir: Path) -> None:
        """A shallow clone lists the commits whose parents it lacks."""
        theirs, ours = git_dir / "shallow", self.path / "shallow"
        if theirs.is_file():
            known = ours.read_text().split() if ours.exists() else []
            with ours.open("a") as file:
                file.writelines(f"{commit}\n" for commit in theirs.read_text().split() if commit not in known)


class Reader:
    """Reads a store's objects through one process, started when first needed."""

    def __init__(self, store: CheckpointStore) -> None:
        self._store = store
        self._call: Call | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._call:
            self._call.abandon()

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def chunks(self, name: str) -> Iterator[bytes]:
        call = self._call = self._call or self._store.git.start("cat-file", "--batch")
        call.stdin.write(f"{name}\n".encode())
        call.stdin.flush()
        header = call.stdout.readline().split()
        left = int(header[2]) if len(header) == 3 else -1
        while left > 0 and (chunk := call.stdout.read(min(left, 2**20))):
            left -= len(chunk)
            yield chunk
        if left:
            raise GitError(f"the checkpoints in {self._store.path} are damaged: {name} cannot be read")
        call.stdout.readline()


def missing_objects(git: Git, names: Iterable[str]) -> list[str]:
    asked = "".join(f"{name}\n" for name in names).encode()
    answers = git.text("cat-file", "--batch-check", stdin=asked).splitlines() if asked else []
    return [line.split()[0] for line in answers if line.endswith(" missing")]


def remove_store(run_id: str, repository: Repository | None) -> None:
    for place in _places(run_id, repository):
        shutil.rmtree(place, ignore_errors=True)


def _places(run_id: str, repository: Repository | None) -> list[Path]:
    return [_in_data_folder(run_id), *([_in_repository(repository, run_id)] if repository else [])]


def _in_data_folder(run_id: str) -> Path:
    return platformdirs.user_data_path("wfc") / "checkpoints" / run_id


def _in_repository(repository: Repository, run_id: str) -> Path:
    return repository.common_dir / "wfc" / run_id


def _git_in(store: Path, folder: Path | None = None) -> Git:
    own = {"GIT_DIR": str(store), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return Git(folder or store, _SETTINGS, own)


def _write_json(path: Path, value: object) -> None:
    with path.with_suffix(".tmp").open("w") as file:
        json.dump(value, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def _quoted(path: Path) -> str:
    """For a list of folders that colons divide."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def link_objects(source: Path, target: Path) -> None:
    # A `git gc` moves objects from the loose folders to a pack, so look at those first. A pack counts once it
    # has its index, so that comes last.
    for folder in sorted(name for name in os.listdir(source) if len(name) == 2 or name == "pack"):
        with contextlib.suppress(FileNotFoundError):
            names = [name for name in os.listdir(source / folder) if _is_object_file(name)]
            if names:
                os.makedirs(target / folder, exist_ok=True)
                for name in sorted(set(names).difference(os.listdir(target / folder)), reverse=True):
                    _link(f"{source}/{folder}/{name}", f"{target}/{folder}/{name}")


def _is_object_file(name: str) -> bool:
    return name.isalnum() or (name.endswith((".pack", ".idx")) and not name.startswith("."))


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except (FileNotFoundError, FileExistsError):
        pass
    except OSError:  # Another user's file, or a file system with no hard links.
        os.replace(shutil.copyfile(source, f"{target}.{os.getpid()}.tmp"), target)
