"""The ACP agents that wfc knows. To add one, write a module with a `PROFILE` and list it here."""

from wfc_runtime.agents.profiles import claude, codex, gemini, kiro, opencode
from wfc_runtime.agents.profiles.base import Profile

PROFILES: dict[str, Profile] = {
    profile.name: profile for profile in (opencode.PROFILE, claude.PROFILE, codex.PROFILE, gemini.PROFILE, kiro.PROFILE)
}
