"""A lock on a folder that dies with its process."""

import os
from pathlib import Path


def lock_folder(folder: Path) -> int:
    """Returns a descriptor, to be closed. Raises `OSError` if the folder is locked or gone."""
    import fcntl  # noqa: PLC0415  Windows lacks it, and `wfc test` loads this module there.

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
