"""Takes a command line apart, so that rules are about what it does and not about how it is spelled."""

from wfc_runtime.permissions.shell.line import Command, FileUse, Line
from wfc_runtime.permissions.shell.reader import parse

__all__ = ["Command", "FileUse", "Line", "parse"]
