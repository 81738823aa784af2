"""The ACP agents that wfc knows. To add one, write a module with a `PROFILE` and name it here."""

from importlib import import_module

from wfc_runtime.agents.profiles.base import Profile

_MODULES = (
    "opencode",
    "claude",
    "codex",
    "gemini",
    "kiro",
)
PROFILES: dict[str, Profile] = {name: import_module(f"{__name__}.{name}").PROFILE for name in _MODULES}
