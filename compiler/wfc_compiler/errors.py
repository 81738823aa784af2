"""The one exception that reaches users, and the codes by which programs tell its causes apart."""

from typing import Literal

# Programs depend on these, and docs/python.md lists them: add a code rather than change one's meaning.
ErrorCode = Literal[
    # What was asked for.
    "usage",
    "missing_input",
    "ambiguous",
    "not_found",
    "already_exists",
    "too_large",
    "interrupted",
    # Files that say what to run.
    "invalid_recipe",
    "invalid_plan",
    "invalid_settings",
    "invalid_agent",
    "invalid_watch",
    "invalid_scenario",
    "invalid_path",
    "unknown_agent",
    "unknown_model",
    # What is allowed.
    "untrusted",
    "not_permitted",
    "outside_workspace",
    # Where a run stands.
    "unknown_run",
    "unknown_node",
    "wrong_state",
    "already_answered",
    "conflict",
    "no_answer",
    "no_checkpoint",
    "missing_workspace",
    "missing_environment",
    # The machine.
    "backend_unavailable",
    "watch_unavailable",
    "sandbox_unavailable",
    "port_unavailable",
    "missing_dependency",
    "unsupported",
    "file_error",
    "git_error",
    "database_error",
]


class Refusal(Exception):
    """A request that was turned down before it changed anything. The text names the cause and the way out."""

    def __init__(self, message: str, code: ErrorCode = "usage") -> None:
        super().__init__(message)
        self.code = code
