"""What the sandbox kept a command from doing."""

import os
from collections.abc import Iterator

from msgspec import Struct

from wfc_runtime.messages import Access
from wfc_runtime.permissions import shell
from wfc_runtime.permissions.prefixes import exact_pattern
from wfc_runtime.sandbox.walls import Walls, ancestors


class Block(Struct, frozen=True):
    access: Access | None  # What would have to be allowed, if a rule can open it.
    reason: str

    def rule_in(self, workspace: str) -> str | None:
        """A path is given from the workspace, since the next run's worktree or copy will be elsewhere."""
        if self.access is None:
            return None
        subject = self.access.subject.removeprefix(f"{workspace}/")
        return f"{self.access.capability}:{exact_pattern(Access(self.access.capability, subject))}"


def walls_met(line: str, cwd: str, walls: Walls, home: str, *, failed: bool) -> Iterator[Block]:
    """The kernel does not say what it refused, so this goes by the closed paths that the line names."""
    parsed = shell.parse(line)
    uses = [(use.capability, use.path) for use in parsed.files if use.path]
    written = {_locate(path, cwd, home) for capability, path in uses if capability == "fs_write"}
    named = {_locate(path, cwd, home) for capability, path in uses if capability == "fs_read"}
    if failed:
        words = (word for command in parsed.commands for word in command.words)
        named |= {_locate(word, cwd, home) for word in words if word.startswith(("/", "~/", "$HOME/", "../"))}
    real_home = os.path.realpath(home)
    for path in sorted(written | named):
        wall = next((each for each in (path, *ancestors(path)) if each in walls.modes), None)
        is_temporary = walls.mode_of(path) == "private" and wall != real_home
        is_on_the_way = any(path in ancestors(each) for each in walls.modes) or (is_temporary and path == wall)
        if path.startswith(("/dev/", "/proc/")) or is_on_the_way or (is_temporary and not failed):
            continue
        if path in written:
            if walls.mode_of(path) == "private" and not is_temporary:
                yield Block(Access("fs_write", path), f"{path} was written only in the sandbox's throwaway home folder")
            elif walls.mode_of(path) in ("read", "hidden"):
                yield Block(Access("fs_write", path), f"{path} cannot be written from the sandbox")
        elif not walls.shows(path) and os.path.exists(path):
            yield Block(Access("fs_read", path), f"{path} is hidden from the sandbox")


def _locate(path: str, cwd: str, home: str) -> str:
    first, slash, rest = path.partition("/")
    return os.path.realpath(os.path.join(cwd, home + slash + rest if first in ("~", "$HOME") else path))
