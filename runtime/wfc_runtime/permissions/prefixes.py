"""Patterns to offer a person: one that covers a request alone, and one that covers others like it."""

import re
from collections.abc import Sequence

from wfc_runtime.messages import Access
from wfc_runtime.permissions.path_patterns import escape_path
from wfc_runtime.permissions.rules import FILE_CAPABILITIES
from wfc_runtime.permissions.shell import Command, wrappers
from wfc_runtime.permissions.text_patterns import escape_text, origin_of

# Programs whose first argument says what they do. That of an interpreter is its script.
_WITH_SUBCOMMANDS = re.compile(
    r"apt(-get)?|aws|az|brew|bun|bundle|cargo|composer|conda|deno|docker|dotnet|gcloud|gem|gh|git|go|gradlew?|helm|just"
    r"|kubectl|make|mix|mvnw?|npm|npx|pip3?|pnpm|podman|poetry|rake|rustup|swift|systemctl|terraform|uv|uvx|wfc|yarn"
    r"|(python|node|ruby|perl|php|java|sh|bash|zsh)[\d.]*|wfc-agent|wfc-tool"
)
_WITH_GROUPS = ("aws", "az", "gcloud", "gh")  # As in `gh pr view`.
_INCOMPLETE = ("run", "exec", "compose", "tool", "pip", "-m")  # As in `npm run build`.


def exact_pattern(access: Access) -> str:
    return escape_path(access.subject) if access.capability in FILE_CAPABILITIES else escape_text(access.subject)


def request_prefixes(access: Access) -> tuple[str, ...]:
    """For a request that is not a command."""
    if access.capability == "web_search":
        return ("*",)
    if access.capability == "web_fetch":
        origin, _ = origin_of(access.subject)
        return (f"{escape_text(origin)}/*",) if origin else ()
    return (exact_pattern(access),) if access.capability in ("mcp", "fs_write") else ()


def command_prefix(command: Command) -> str | None:
    """None where a prefix would admit any command at all, as `bash -c *` would."""
    length = _naming_length(command.words)
    if length is None:
        return None
    return escape_text(Command(command.words[:length], command.folders).text) + " *"


def _naming_length(words: Sequence[str]) -> int | None:
    """How many words it takes to say what is being done."""
    program = wrappers.program_of(words)
    if wrappers.script_of(words, None) or program == "cd":
        return None
    if wrapped := next(wrappers.wrapped_commands(words), None):
        inner = _naming_length(words[wrapped.start : wrapped.end]) if wrapped.start < wrapped.end else None
        return inner and wrapped.start + inner
    if not _WITH_SUBCOMMANDS.fullmatch(program):
        return 1
    length = 3 if program in _WITH_GROUPS or "".join(words[1:2]) in _INCOMPLETE else 2
    naming = words[1:length]
    return length if len(naming) == length - 1 and all(word == "-m" or word[:1] != "-" for word in naming) else None
