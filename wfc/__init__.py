"""Compile, inspect, run and control Kiro workflow recipes. docs/python.md is the guide."""

import importlib

TYPE_CHECKING = False  # Importing `typing` for it would slow every call of the command.
if TYPE_CHECKING:
    from wfc.api.blocking import Client as Client
    from wfc.api.blocking import run as run
    from wfc.api.client import AsyncClient as AsyncClient
    from wfc.api.functions import Result as Result
    from wfc.api.functions import Turn as Turn
    from wfc.api.observing import events as events
    from wfc.api.workflow import Workflow as Workflow
    from wfc.api.workflow import compile as compile
    from wfc.api.workflow import validate as validate
    from wfc_compiler.errors import Refusal as Refusal
    from wfc_runtime.core.state import Line as Line
    from wfc_runtime.service.view import RunView as RunView

# Each is imported on first use, since the command and the pytest plugin live in this package too.
_MODULES = {
    "AsyncClient": "wfc.api.client",
    "Client": "wfc.api.blocking",
    "Line": "wfc_runtime.core.state",
    "Refusal": "wfc_compiler.errors",
    "Result": "wfc.api.functions",
    "RunView": "wfc_runtime.service.view",
    "Turn": "wfc.api.functions",
    "Workflow": "wfc.api.workflow",
    "compile": "wfc.api.workflow",
    "events": "wfc.api.observing",
    "run": "wfc.api.blocking",
    "validate": "wfc.api.workflow",
}


if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'wfc' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
