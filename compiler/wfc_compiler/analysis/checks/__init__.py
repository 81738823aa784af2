"""One rule a file. Each has a `RULE` and a `check(outline)`; to add one, write its file and name it here."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

_NAMES = (
    "duplicate_id",
    "too_many_steps",
    "too_deep",
    "built_in_agent",
    "completion_in_parallel",
    "unknown_producer",
    "reference_before_producer",
    "no_output",
    "no_previous",
    "not_a_watch",
    "template_in_command",
    "path_outside_workspace",
    "loop_cannot_stop",
    "marker_in_rejection",
    "quoted_marker",
    "empty_json_key",
    "unapproved_continue",
    "may_read_loser",
    "previous_skips_container",
    "shared_artifact_path",
    "framed_output_in_path",
    "undeclared_input",
    "unused_input",
    "unknown_agent",
    "unknown_handler",
    "no_idle_timeout",
    "empty_container",
    "unknown_code",
    "no_stop_condition",
)


class Check(Protocol):
    RULE: Rule

    def check(self, outline: Outline) -> Iterator[Finding]: ...


CHECKS = tuple(cast(Check, import_module(f"{__name__}.{name}")) for name in _NAMES)
