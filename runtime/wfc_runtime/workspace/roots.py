"""Keeps the paths that a recipe names inside the workspace roots."""

import os
from collections.abc import Sequence
from pathlib import Path

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line

MAX_PATH_BYTES = 4095
MAX_NAME_BYTES = 255


def confine(path: str, roots: Sequence[str]) -> Path:
    """`path`, taken from the first root and with its links resolved. It need not exist."""
    shown = one_line(path)
    try:
        encoded = os.fsencode(os.path.join(roots[0], path))
    except UnicodeEncodeError:
        raise Refusal(f"`{shown}` cannot be a path: it is not valid text", code="invalid_path") from None
    if b"\0" in encoded:
        raise Refusal(f"`{shown}` cannot be a path: it holds a NUL character", code="invalid_path")
    if len(encoded) > MAX_PATH_BYTES or any(len(name) > MAX_NAME_BYTES for name in encoded.split(b"/")):
        raise Refusal(f"`{shown}` is too long to be a path", code="invalid_path")
    resolved = Path(os.fsdecode(os.path.realpath(encoded)))
    if not any(resolved.is_relative_to(root) for root in roots):
        leads = "" if str(resolved) == path else f" (it leads to {one_line(str(resolved))})"
        raise Refusal(
            f"`{shown}` is outside the workspace{leads}; to use it, add its folder with --add-dir",
            code="outside_workspace",
        )
    return resolved
