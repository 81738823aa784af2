"""What an agent with no write tool can write."""

import contextlib
import os
from collections.abc import Iterable

from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.sandbox.walls import ancestors


def writable_deliverables(policy: Policy) -> list[str]:
    paths = map(os.path.realpath, policy.deliverables or ())
    return [
        path for path in paths if is_inside(path, policy.roots) and not (policy.protects(path) or policy.hides(path))
    ]


def add_placeholders(deliverables: Iterable[str], line: str) -> list[str]:
    """Only a file that exists can be opened to a command, so one that the line names starts out empty.

    Returns the files and folders made, the deepest first.
    """
    made = []
    for path in deliverables:
        if os.path.basename(path) in line:
            missing = [each for each in (path, *ancestors(path)) if not os.path.lexists(each)]
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                open(path, "xb").close()
            made += missing
    return sorted(made, key=len, reverse=True)


def remove_placeholders(paths: Iterable[str]) -> None:
    """Those that are still empty."""
    for path in paths:
        with contextlib.suppress(OSError):
            if os.path.isdir(path):
                os.rmdir(path)
            elif os.path.getsize(path) == 0:
                os.unlink(path)
