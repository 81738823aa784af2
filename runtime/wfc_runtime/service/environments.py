"""Which environment a run's programs get: that of its launch, whichever process drives it. Workers use their own."""

import contextlib
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.core.run import Run
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.system.environment import keep_environment, kept_environment
from wfc_runtime.system.run_folder import remove_run_folder


@contextlib.contextmanager
def launch_environment(record: StoredRun) -> Iterator[None]:
    """Keep this process's for a run that is first stored within this."""
    _keep(record)
    try:
        yield
    finally:
        if not record.epoch and record.run.state.keeps_environment:
            remove_run_folder(record.id)


def restore_environment(record: StoredRun, *, required: bool) -> None:
    """A run that has none yet, since 0.1.0 launched it or workers drove it, takes this process's if it needs one."""
    if not record.run.state.keeps_environment:
        if required:
            _keep(record)
        return
    record.environment = kept_environment(record.id)
    if record.environment is None and required:
        raise Refusal(
            "the environment that the run was launched with is gone, or is another user's or on another machine. "
            "To go on with the variables of this shell, add --new-env",
            code="missing_environment",
        )


def _keep(record: StoredRun) -> None:
    if _starts_programs(record.run):
        record.environment = keep_environment(record.id)
        record.run.state.keeps_environment = True


def _starts_programs(run: Run) -> bool:
    return any(
        isinstance(node, ir.Watch | ir.RunNode)
        or (isinstance(node, ir.Step) and node.agent not in run.settings.functions)
        for node in run.plan.nodes.values()
    )
