"""Finds the files that a policy protects or hides. A rule is a pattern, and a jail needs paths."""

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.protected import HELPER_PROGRAMS
from wfc_runtime.sandbox.walls import ancestors

# Packages ship `.claude` folders and the like, which nothing obeys there. In these, only a rule counts.
DEPENDENCY_FOLDERS = frozenset({"node_modules", "site-packages", "__pycache__"})
# An ignore file lists these to spare a model from reading them, and commands cannot work without them.
_BUILD_FOLDERS = DEPENDENCY_FOLDERS | {".venv", "venv", "vendor", "target", "build", "dist", "out", ".next", "coverage"}
_COARSEST_TICK_NS = 2_100_000_000  # A folder that changed more recently could change again and keep its time.


class Findings(Struct):
    protected: dict[str, str | None] = {}  # For a link, what it says.
    targets: set[str] = set()  # The files that are protected through those links.
    hidden: set[str] = set()
    sockets: set[str] = set()  # Named pipes too.
    unlisted: set[str] = set()  # Folders that could not be looked into.

    def add(self, other: "Findings") -> None:
        self.protected |= other.protected
        self.targets |= other.targets
        self.hidden |= other.hidden
        self.sockets |= other.sockets
        self.unlisted |= other.unlisted


class _Place(NamedTuple):
    path: str
    protected: bool = False  # As part of a protected folder.
    dependency: bool = False
    built: bool = False


class _Listing(NamedTuple):
    version: tuple[int, int]
    found: Findings | None
    folders: list[_Place]
    links: list[str]


class Survey:
    """Remembers each folder, so that looking again costs one `stat` for a folder that has not changed."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._ruled = policy, _without_ignore_files(policy)
        self._hides_any = policy.restricts("fs_read")
        self._has_rules = self._ruled.restricts("fs_read") or self._ruled.restricts("fs_write")
        self._listings: dict[_Place, _Listing] = {}

    def look(self, writable: Iterable[str], read_only: Iterable[str] = ()) -> Findings:
        found, places = Findings(), list[_Place]()
        for top in (*map(_Place, writable), *(_Place(path, protected=True) for path in read_only)):
            places += self._classify(top, os.path.isdir(top.path), found)
        while places:
            place = places.pop()
            try:
                listing = self._list(place)
            except PermissionError:
                found.unlisted.add(place.path)
                continue
            except OSError:  # It went while we looked.
                continue
            if listing.found:
                found.add(listing.found)
            for link in listing.links:
                self._follow(link, place, found)
            places += listing.folders
        self._find_helpers(found)
        return found

    def _find_helpers(self, found: Findings) -> None:
        """`PATH` leads to these through any link, and among dependencies too."""
        workspace = self._policy.roots[0]
        for name in self._policy.protected:
            path = os.path.join(workspace, name)
            is_helper = os.path.basename(name) in HELPER_PROGRAMS and not os.path.isabs(name)
            if is_helper and os.path.isfile(path) and self._policy.protects(path):
                if links := [each for each in (path, *ancestors(path)) if os.path.islink(each)]:
                    found.protected[links[-1]] = os.readlink(links[-1])
                    found.targets.add(os.path.realpath(path))
                else:
                    found.protected[path] = None

    def _list(self, place: _Place) -> _Listing:
        status = os.lstat(place.path)
        version = (status.st_ino, status.st_ctime_ns)
        if (known := self._listings.get(place)) and known.version == version:
            return known
        if not os.access(place.path, os.X_OK):
            raise PermissionError
        is_settled = time.time_ns() - status.st_ctime_ns > _COARSEST_TICK_NS
        found, folders, links = Findings(), [], []
        with os.scandir(place.path) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links += [] if place.dependency else [entry.path]
                elif entry.is_dir():
                    dependency = place.dependency or entry.name in DEPENDENCY_FOLDERS
                    built = place.built or entry.name in _BUILD_FOLDERS
                    folders += self._classify(_Place(entry.path, place.protected, dependency, built), True, found)
                else:
                    self._classify(place._replace(path=entry.path), False, found)
                    if not entry.is_file():
                        found.sockets.add(entry.path)
        listing = _Listing(version, found if found != Findings() else None, folders, links)
        if is_settled:
            self._listings[place] = listing
        return listing

    def _classify(self, place: _Place, is_folder: bool, found: Findings) -> list[_Place]:
        """Returns the place if it is a folder to look into."""
        is_git = os.path.basename(place.path) == ".git"
        if not place.protected and (self._protects(place) or (is_git and not place.dependency)):
            found.protected[place.path] = None
            place = place._replace(protected=True)
        if self._hides(place):
            found.hidden.add(place.path)
            return []
        is_dull = is_git or (place.protected and not self._hides_any) or (place.dependency and not self._has_rules)
        return [place] if is_folder and not is_dull else []

    def _follow(self, link: str, folder: _Place, found: Findings) -> None:
        """A link cannot be mounted on, so what it leads to is guarded instead. That can change, so none is cached."""
        place = folder._replace(path=link)
        if self._hides(place):
            found.hidden.add(os.path.realpath(link))
        try:
            says = os.readlink(link)
            names = os.listdir(link) if os.path.isdir(link) else []
        except OSError:
            return
        if self._protects(place) or os.path.basename(link) == ".git":
            through = [link]
        else:  # As `.kiro` is to `.kiro/agents`.
            inside = filter(self._policy.protects, (os.path.join(link, name) for name in names))
            through = [path for path in inside if not self._policy.protects(os.path.realpath(path))]
        if through:
            found.targets.update(map(os.path.realpath, through))
            if not folder.protected:
                found.protected[link] = says

    def _protects(self, place: _Place) -> bool:
        return self._ruled.restricts_writing(place.path) if place.dependency else self._policy.protects(place.path)

    def _hides(self, place: _Place) -> bool:
        return self._hides_any and (self._ruled if place.built else self._policy).hides(place.path)


def _without_ignore_files(policy: Policy) -> Policy:
    rules = tuple(rule for rule in policy.rules if rule.syntax != "gitignore")
    return replace(policy, rules=rules, ceiling=policy.ceiling and _without_ignore_files(policy.ceiling))
