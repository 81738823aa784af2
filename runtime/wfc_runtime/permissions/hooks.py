"""Those of Kiro's hooks that can stop something: a tool call, or a prompt."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from wfc_runtime.messages import Capability

# What Kiro calls the tools of each capability. A hook is told the first name, and may be set for any.
TOOL_NAMES: dict[Capability, tuple[str, ...]] = {
    "fs_read": (
        "fs_read",
        "read",
        "read_file",
        "read_files",
        "list_directory",
        "file_search",
        "grep_search",
        "grep",
        "glob",
    ),
    "fs_write": ("fs_write", "write", "fs_append", "str_replace", "delete_file"),
    "shell": ("execute_bash", "shell", "execute_cmd", "execute_pwsh", "control_bash_process"),
    "web_fetch": ("web_fetch", "web"),
    "web_search": ("web_search", "web", "remote_web_search"),
}


class Hook(Struct, frozen=True, kw_only=True, omit_defaults=True):
    trigger: Literal["preToolUse", "userPromptSubmit"]
    source: str
    matcher: str = ""  # A regular expression, to be found in a tool's name.
    command: str = ""
    prompt: str = ""  # In place of a command: words for the model.
    timeout: float | None = None

    def is_for(self, capability: Capability, mcp_tool: str = "") -> bool:
        if self.trigger != "preToolUse" or capability == "net":
            return False
        if capability == "mcp":
            server, _, tool = mcp_tool.partition("/")
            names: Iterable[str] = ("@mcp", f"@{server}", f"@{mcp_tool}", tool, f"mcp_{server}_{tool}")
        else:
            names = ("@builtin", *TOOL_NAMES[capability])
        return any(re.search(self.matcher, name) for name in names)
