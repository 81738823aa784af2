"""Compile, inspect, run and control Kiro workflow recipes. docs/python.md is the guide."""

TYPE_CHECKING = False  # Importing `typing` for it would slow every call of the command.
if TYPE_CHECKING:
    from wfc.api import AsyncClient, Client, Refusal, Result, RunView, Turn, Workflow, compile, run, validate

__all__ = ["AsyncClient", "Client", "Refusal", "Result", "RunView", "Turn", "Workflow", "compile", "run", "validate"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'wfc' has no attribute {name!r}")
        from wfc import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
