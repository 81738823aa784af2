"""What a path holds at one moment, and how that is read from the disk."""

import hashlib
import os
import stat
from collections.abc import Container, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

T = TypeVar("T")

# Each file is written under this name first, so that a crash leaves no path with half a file.
PARTIAL_NAME = ".wfc-partial"


class Version(NamedTuple):
    """A "folder" is an empty one. A "skipped" file is too large or unreadable, and its blob only tells it apart."""

    kind: Literal["file", "link", "folder", "skipped"]
    blob: str
    permissions: int = 0  # Of a file.

    @property
    def git_mode(self) -> str:
        if self.kind == "link":
            return "120000"
        return "100755" if self.permissions & stat.S_IXUSR else "100644"

    @property
    def index_entry(self) -> str:
        return f"{self.git_mode} {self.blob}"


class Change(NamedTuple, Generic[T]):
    """None stands for a path that is absent."""

    old: T | None
    new: T | None


def read_version(path: str, status: os.stat_result, object_format: str, limit: float) -> tuple[Version, bytes] | None:
    """The version and its blob's content. None for a socket or the like, and for a file that has just gone."""
    try:
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(os.fsencode(path))
            return Version("link", blob_id(target, object_format)), target
        if stat.S_ISDIR(status.st_mode):
            return Version("folder", blob_id(b"", object_format)), b""
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > limit or not os.access(path, os.R_OK):
            return skipped_version(status, object_format)
        # A step that is still running may have put a link or a pipe in the file's place.
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            content = file.readall() or b""
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Version("file", blob_id(content, object_format), stat.S_IMODE(status.st_mode)), content


def unless_folder(version: Version | None) -> Version | None:
    """An empty folder holds nothing that could be shown or lost."""
    return None if version and version.kind == "folder" else version


def skipped_version(status: os.stat_result, object_format: str) -> tuple[Version, bytes]:
    stamp = f"{status.st_size} bytes, written at {status.st_mtime_ns}\n".encode()
    return Version("skipped", blob_id(stamp, object_format)), stamp


def blob_id(content: bytes, object_format: str) -> str:
    digest = hashlib.new(object_format, b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest()


def parents_of(path: str) -> Iterator[str]:
    """Innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def is_beneath(path: str, places: Container[str]) -> bool:
    """Whether `path` is one of `places`, or inside one."""
    return path in places or any(parent in places for parent in parents_of(path))


class Folder:
    """Looks at paths without following a link on the way, as git does. Make a new one for each look."""

    def __init__(self, top: str | os.PathLike[str]) -> None:
        self.top = os.fspath(top)
        self._is_folder = {"": True}

    def absolute(self, path: str) -> str:
        return f"{self.top}/{path}"

    def status(self, path: str) -> os.stat_result | None:
        if not self.is_folder(path.rpartition("/")[0]):
            return None
        try:
            return os.lstat(f"{self.top}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_folder(self, path: str) -> bool:
        if path not in self._is_folder:
            status = self.status(path)
            self._is_folder[path] = status is not None and stat.S_ISDIR(status.st_mode)
        return self._is_folder[path]

    def children(self, path: str) -> list[str]:
        return [f"{path}/{name}" for name in os.listdir(self.absolute(path))]
