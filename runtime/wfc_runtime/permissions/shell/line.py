"""What a command line would do."""

from typing import Literal

from msgspec import Struct

FileCapability = Literal["fs_read", "fs_write"]
# Where the shell may be at some point of a line, from where it began. None is a folder that cannot be told.
Folders = frozenset[str | None]


class Command(Struct, frozen=True):
    words: tuple[str, ...]  # Without their quotes. What only the running shell can know stays as it was written.
    folders: Folders
    implied: bool = False  # Another command amounts to this one, as `sudo git -C . push` does to `git push`.
    respells: str = ""  # The text of the command that this is a plainer spelling of.
    expands: bool = False  # A word has a wildcard or braces, and so may stand for other words.

    @property
    def text(self) -> str:
        """What a rule's pattern is matched with. A program with a space in its name must not pass for two words."""
        return " ".join((self.words[0].replace(" ", r"\ "), *self.words[1:]))


class FileUse(Struct, frozen=True):
    capability: FileCapability
    written: str  # As the line has it.
    path: str | None  # From where the line began. None if only the running shell can know it.
    redirected: bool  # Otherwise it is an argument of a well-known program.
    expands: bool = False


class Line(Struct, frozen=True):
    commands: tuple[Command, ...]
    files: tuple[FileUse, ...]
    understood: bool  # Otherwise it may do more than is listed.
    plain: bool  # It is understood, and has no variable, substitution, loop or function.
