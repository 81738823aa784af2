"""What the compiler is told of the world around a recipe."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct


class Context(Struct, frozen=True):
    """A check that needs something unknown is skipped."""

    agents: Mapping[str, str] | None = None  # Each agent's prompt; empty for a program.
    roots: tuple[str, ...] = ()  # The workspace, then any added folders.
    ignored: tuple[str, ...] = ()
    can_write: Callable[[str], bool] = lambda agent: False  # Whether an agent is known to be able to edit files.
    bundled: Mapping[str, Path] = {}  # What each `bundled://NAME` stands for.
    unsaved: Mapping[Path, str] = {}  # Text to use in place of what these files hold, by absolute path.
    # For a recipe that a model wrote: says why it may not bring in a file, or gives None if it may.
    refuse_read: Callable[[Path], str | None] | None = None
