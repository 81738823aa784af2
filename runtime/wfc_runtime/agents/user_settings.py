"""Remembers a person's answers in their own `wfc.toml`, keeping its comments and layout."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_runtime.config import load_config, user_config_path
from wfc_runtime.messages import Access, Scope
from wfc_runtime.permissions.prefixes import exact_pattern


def save_backend(name: str) -> None:
    with _editing() as settings:
        settings["backend"] = name


def save_rule(access: Access, workspace: Path, scope: Scope = "same") -> None:
    """Allow this, or all that its prefixes match, in later runs in `workspace`. A rule covers any arguments."""
    rule = {
        "capability": access.capability,
        "effect": "allow",
        "match": list(access.prefixes) if scope == "prefix" else [exact_pattern(access).strip()],
        "workspace": str(workspace.resolve()),
    }
    with _editing() as settings:
        permissions = settings.setdefault("permissions", {})
        if "rules" not in permissions:
            permissions["rules"] = [rule]
        elif rule not in permissions["rules"]:
            permissions["rules"].append(rule)


@contextlib.contextmanager
def _editing() -> Iterator[Any]:
    import filelock
    import tomlkit

    path = user_config_path().resolve()  # It may be a link into a repository of dotfiles.
    draft = path.with_name(f".{path.name}.new")
    try:
        user_config_path().parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(user_config_path().with_name(".lock")):
            load_config(None)  # Refuses a broken file by name.
            settings = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
            yield settings
            draft.touch(0o600)
            draft.write_text(tomlkit.dumps(settings), encoding="utf-8")
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise Refusal(f"{path} could not be saved: {error.strerror}", code="file_error") from None
