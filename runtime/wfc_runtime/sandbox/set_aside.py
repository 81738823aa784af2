"""Takes new protected files out of the workspace, where something would execute or obey them."""

import os
import shutil
import stat
import tempfile
from pathlib import Path


def set_aside(path: str, store: Path) -> Path:
    """Returns where the file or folder is now."""
    store.mkdir(parents=True, exist_ok=True)
    place = Path(tempfile.mkdtemp(dir=store, prefix=""), os.path.basename(path))
    unlock(os.path.dirname(path))
    unlock_tree(path)
    shutil.move(path, place, copy_function=_copy_if_plain)
    return place


def remove_tree(folder: Path) -> None:
    unlock_tree(str(folder))
    shutil.rmtree(folder, ignore_errors=True)


def unlock(folder: str) -> None:
    """Give its owner back the right to look into it and change it, which a command can have taken."""
    try:
        mode = os.lstat(folder).st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(folder, stat.S_IMODE(mode) | stat.S_IRWXU)
    except OSError:
        pass


def unlock_tree(top: str) -> None:
    unlock(top)
    for folder, names, _ in () if os.path.islink(top) else os.walk(top):
        for name in names:
            unlock(os.path.join(folder, name))


def _copy_if_plain(source: str, target: str) -> None:
    if os.path.isfile(source):
        os.chmod(source, stat.S_IMODE(os.stat(source).st_mode) | stat.S_IRUSR)
        shutil.copy2(source, target)
