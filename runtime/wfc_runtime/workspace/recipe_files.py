"""What recipe files are called, and which one wins a shared stem."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

BUNDLED_RECIPES = Path(__file__).parents[1] / "bundled" / "recipes"
RECIPES_FOLDER = Path(".kiro", "workflows")
# In order of precedence.
SUFFIXES = (".wfc.json", ".wfc.yaml", ".wfc.yml", ".workflow.json", ".workflow.yaml", ".workflow.yml")
PLAN_SUFFIX = ".plan.json"


def stem_of(path: Path) -> str:
    return re.sub(r"(?i)(\.workflow|\.wfc)?\.(json|ya?ml)\Z", "", path.name) or path.name


def is_recipe(name: str) -> bool:
    return name.endswith(SUFFIXES) and not os.path.basename(name).startswith(".")


def own_files(folder: Path, wanted: Callable[[str], bool]) -> Iterator[Path]:
    """The files with wanted names, less hidden folders and installed packages, which hold other people's."""
    for parent, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files:
            folders.clear()
        folders[:] = [name for name in folders if name == ".kiro" or not (name[0] == "." or name == "node_modules")]
        yield from (Path(parent, name) for name in files if wanted(name))


def recipes_in(folder: Path) -> dict[str, list[Path]]:
    """The folder's recipe files by stem, the one that wins first."""
    stems: dict[str, list[Path]] = {}
    for suffix in SUFFIXES:
        for path in folder.glob(f"*{suffix}"):
            if not path.name.startswith(".") and os.path.isfile(path):  # Editors and macOS leave dot files about.
                stems.setdefault(stem_of(path), []).append(path)
    return dict(sorted(stems.items()))
