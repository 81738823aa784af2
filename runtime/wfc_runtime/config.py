"""`wfc.toml`: the workspace's, over the user's own. Light enough for `wfc validate` to import."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Capability
from wfc_runtime.settings.document import Document

FILE_NAME = "wfc.toml"
# A cloned repository must not be able to set these.
USER_ONLY_KEYS = ("notify", "recipe_dirs")

Command = Annotated[str, Meta(min_length=1)] | Annotated[list[str], Meta(min_length=1)]
Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]


class Table(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table of `wfc.toml`."""


class Limits(Table, frozen=True):
    turn_timeout: Positive = 2 * 3600  # Seconds.
    max_parallel: Count = 8
    max_turns: Count | None = None
    max_time: Positive | None = None  # Seconds spent running; pauses do not count.
    max_tokens: Count | None = None
    max_cost: Positive | None = None  # US dollars.


class AgentTable(Table, frozen=True):
    command: Command | None = None
    on_failure: Literal["error", "continue"] = "error"
    backend: str | None = None
    sandbox: bool = False  # Its `command` is judged and confined as a step's commands are.


class BackendTable(Table, frozen=True):
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    models: dict[str, str] = {}
    asks_before: list[Capability] = []  # For an agent that wfc has no profile of: what it never does unasked.
    fallback: str | list[str] = []  # Back ends to go on with when its quota runs out.
    shell_variable: str | None = None  # For such an agent too: the variable that names its shell, or PATH.


class RuleTable(Table, frozen=True):
    """A permission rule, as agent files spell it. With no `match` it covers the whole capability."""

    capability: Capability
    effect: Literal["allow", "ask", "deny"]
    match: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    workspace: str | None = None  # Limits it to runs in this folder.


class Permissions(Table, frozen=True):
    """Each of the three lists is short for rules with that effect, written as `--allow` takes them."""

    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []
    rules: list[RuleTable] = []


class SandboxTable(Table, frozen=True):
    enabled: bool | None = None  # Unset, the sandbox is used where it works. True refuses to launch elsewhere.
    read: list[str] = []
    write: list[str] = []
    env: list[str] = []  # Patterns of names.


class McpServer(Struct, frozen=True):
    """Not a `Table`, since `mcp.json` files carry other clients' keys."""

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    disabled: bool = False
    disabled_tools: list[str] = msgspec.field(default=[], name="disabledTools")


class Checkpoints(Table, frozen=True):
    enabled: bool | None = None  # By default, for everything but Python functions.
    max_file_mb: Positive = 50
    max_transfer_mb: Annotated[float, Meta(gt=0, le=500)] = 100  # Of what one checkpoint of a remote run adds.

    @property
    def max_transfer_bytes(self) -> int:
        return int(self.max_transfer_mb * 2**20)


class WorktreeTable(Table, frozen=True):
    """For `--worktree` and isolated copies."""

    copy: tuple[str, ...] = ()  # Patterns of ignored files to bring.
    setup: Command | None = None


class Checks(Table, frozen=True):
    ignore: list[str] = []


class GitHub(Table, frozen=True):
    trusted_authors: list[str] = []  # Whose remarks may wake a `github-pr` watch, besides those who can push.


class Config(Table, frozen=True):
    backend: str | None = None
    backends: dict[str, BackendTable] = {}
    agents: dict[str, AgentTable] = {}
    permissions: Permissions = Permissions()
    sandbox: SandboxTable = SandboxTable()
    mcp_servers: dict[str, McpServer] = {}
    limits: Limits = Limits()
    checks: Checks = Checks()
    checkpoints: Checkpoints = Checkpoints()
    worktree: WorktreeTable = WorktreeTable()
    github: GitHub = GitHub()
    notify: Command | None = None
    recipe_dirs: list[str] = []


def with_limits(limits: Limits, changes: Mapping[str, float | None]) -> Limits:
    """A budget that is changed to None is lifted."""
    try:
        return msgspec.convert({**msgspec.structs.asdict(limits), **changes}, Limits, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"bad limit: {error}", code="usage") from None


def user_config_path() -> Path:
    import platformdirs

    return platformdirs.user_config_path("wfc") / FILE_NAME


def command_line(command: str | Sequence[str]) -> str:
    """A `Command` as rules and people see it."""
    return command if isinstance(command, str) else shlex.join(command)


def config_paths(workspace: Path | None) -> list[Path]:
    """Later ones win."""
    personal = user_config_path()
    return [personal] if workspace is None or workspace / FILE_NAME == personal else [personal, workspace / FILE_NAME]


def load_config(workspace: Path | None) -> Config:
    """With no workspace, the user's own settings alone."""
    merged: dict[str, Any] = {}
    for path in config_paths(workspace):
        merged = _merge(merged, _read(path))
    return msgspec.convert(merged, Config)


def load_config_file(path: Path) -> Config:
    """One file's own settings, for those that add up across files or depend on where they were set."""
    return msgspec.convert(_read(path), Config)


def check_config(document: Document, path: Path) -> Config:
    """Raises `InvalidFile`."""
    for key in USER_ONLY_KEYS:
        if key in document.data and path != user_config_path():
            document.reject((key,), f"`{key}` is a personal setting", f"move it to {user_config_path()}")
    config = document.convert(Config)
    document.check()
    return config


def _read(path: Path) -> dict[str, Any]:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError:
        pass  # Reading it will say what is wrong.
    document = Document.read(path)
    check_config(document, path)
    table: dict[str, Any] = document.data
    return table


def _merge(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        both_tables = isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = _merge(below[key], value) if both_tables else value
    return merged
