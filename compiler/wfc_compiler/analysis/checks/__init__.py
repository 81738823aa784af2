"""One rule a file. Each has a `RULE` and a `check(outline)`; to add one, write its file and put it in `CHECKS`."""

from collections.abc import Iterator
from typing import Protocol

from wfc_compiler.analysis.checks import (
    built_in_agent,
    completion_in_parallel,
    duplicate_id,
    empty_container,
    empty_json_key,
    framed_output_in_path,
    loop_cannot_stop,
    marker_in_rejection,
    may_read_loser,
    no_idle_timeout,
    no_output,
    no_previous,
    no_stop_condition,
    not_a_watch,
    path_outside_workspace,
    previous_skips_container,
    quoted_marker,
    reference_before_producer,
    shared_artifact_path,
    template_in_command,
    too_deep,
    too_many_steps,
    unapproved_continue,
    undeclared_input,
    unknown_agent,
    unknown_code,
    unknown_handler,
    unknown_producer,
    unused_input,
)
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule


class Checker(Protocol):
    RULE: Rule

    def check(self, outline: Outline) -> Iterator[Finding]: ...


CHECKS: tuple[Checker, ...] = (
    duplicate_id,
    too_many_steps,
    too_deep,
    built_in_agent,
    completion_in_parallel,
    unknown_producer,
    reference_before_producer,
    no_output,
    no_previous,
    not_a_watch,
    template_in_command,
    path_outside_workspace,
    loop_cannot_stop,
    marker_in_rejection,
    quoted_marker,
    empty_json_key,
    unapproved_continue,
    may_read_loser,
    previous_skips_container,
    shared_artifact_path,
    framed_output_in_path,
    undeclared_input,
    unused_input,
    unknown_agent,
    unknown_handler,
    no_idle_timeout,
    empty_container,
    unknown_code,
    no_stop_condition,
)
