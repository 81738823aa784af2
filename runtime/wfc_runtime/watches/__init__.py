"""Watch handlers. Each of `HANDLERS` is a module here with a class `Watcher`, imported when a recipe names it."""

import importlib
from typing import Any, Protocol

from wfc_compiler.errors import Refusal
from wfc_compiler.nodes.watch import HANDLERS
from wfc_compiler.text import one_line
from wfc_runtime.ports import Handler, Site


class Watcher(Handler, Protocol):
    async def check(self, config: dict[str, Any], site: Site) -> None:
        """Raise `Refusal` if no poll could succeed. `config` lacks the keys that depend on earlier nodes."""


def handler_for(name: str) -> Watcher:
    if name not in HANDLERS:
        raise Refusal(
            f"there is no watch handler `{one_line(name)}`; use one of: {', '.join(HANDLERS)}", code="invalid_watch"
        )
    watcher: Watcher = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").Watcher()
    return watcher


async def check_at_launch(name: str, config: dict[str, Any], site: Site) -> None:
    """Refuse a watch that is sure to fail, before anything runs."""
    await handler_for(name).check(config, site)
