"""What a step needs of an agent's process."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Capability

Json = dict[str, Any]
STEP_SERVER = "wfc"  # The MCP server that holds a step's own tools.


class Brief(Struct, frozen=True, kw_only=True):
    """All that is fixed when the process starts. Two steps with equal briefs could use the same one."""

    roots: tuple[str, ...]
    environment: Mapping[str, str]
    tools: frozenset[Capability] = frozenset()
    step_tools: tuple[str, ...] = ()  # The names of the tools that `STEP_SERVER` may offer, which need no permission.
    servers: tuple[str, ...] = ()  # The names of its other MCP servers.
    guarded_reads: bool = False  # Some files are closed to it, so it must not search the contents of whole folders.
    free_search: bool = False  # Any web search is allowed.
    sandboxed: bool = False  # Its commands may be confined, so it must use wfc's shell.
    command_tool: bool = False  # The step's tools take the place of its own shell.
    timeout: float | None = None  # Of a turn, in seconds.

    def json_variable(self, name: str) -> Json:
        """A variable that the user may have set too, and that must be added to rather than replaced."""
        try:
            return msgspec.json.decode(self.environment.get(name) or "{}", type=Json)
        except msgspec.MsgspecError as error:
            raise Refusal(f"${name} must hold a plain JSON object: {error}", code="invalid_settings") from None

    def pick(self, names: Mapping[Capability, tuple[str, ...]], grep: str) -> list[str]:
        """The agent's own names for the step's tools."""
        picked = [name for capability, each in names.items() if capability in self.tools for name in each]
        return [*picked, grep] if "fs_read" in self.tools and not self.guarded_reads else picked
