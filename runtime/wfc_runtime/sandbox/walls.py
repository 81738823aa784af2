"""What a confined command can do with each part of the file system."""

import os
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

# "private" is an empty folder that stands in for the real one. Writes to a "cache" last for the turn.
Mode = Literal["read", "write", "cache", "private", "hidden"]
_MAX_LINKS = 40


class Walls(Struct):
    """The deepest entry above a path decides. A path with none above it is hidden."""

    modes: dict[str, Mode] = {}  # By absolute path, with links resolved.
    links: dict[str, str] = {}  # The links through which those paths are known, with their targets.

    def mode_of(self, path: str) -> Mode:
        return next((self.modes[each] for each in (path, *ancestors(path)) if each in self.modes), "hidden")

    def shows(self, path: str) -> bool:
        return self.mode_of(path) not in ("private", "hidden")

    def open(self, path: str, mode: Mode) -> None:
        """Add `path` if it exists, and if that lets a command do more."""
        if not os.path.exists(path):
            return
        self.add_links(path)
        real = os.path.realpath(path)
        if not self.shows(real) or (mode != "read" and self.mode_of(real) == "read"):
            self.modes[real] = mode

    def add_links(self, path: str) -> None:
        for _ in range(_MAX_LINKS):
            link = next((each for each in reversed((path, *ancestors(path))) if os.path.islink(each)), None)
            if link is None:
                return
            self.links[link] = os.readlink(link)
            path = os.path.normpath(os.path.join(os.path.dirname(link), self.links[link], os.path.relpath(path, link)))

    def with_modes(self, modes: dict[str, Mode]) -> "Walls":
        return Walls(self.modes | modes, dict(self.links))


def ancestors(path: str) -> Iterator[str]:
    """Nearest first."""
    while path != (parent := os.path.dirname(path)):
        yield parent
        path = parent


def outermost_first(modes: dict[str, Mode]) -> list[tuple[str, Mode]]:
    return sorted(modes.items(), key=lambda entry: PurePosixPath(entry[0]).parts)
