"""wfc's own files that lie outside its usual folders, such as a database that `--db` names."""

import os

_paths: set[str] = set()


def keep_private(*paths: str) -> None:
    """From now on, no sandbox shows these."""
    _paths.update(map(os.path.abspath, paths))


def private_files() -> list[str]:
    return sorted(_paths)
