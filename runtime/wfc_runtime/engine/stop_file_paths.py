"""Which files can end a run's loops and steps. Two runs that shared one would read each other's verdicts."""

import os

from wfc_runtime.core.run import Run
from wfc_runtime.core.values import settled_by_inputs


def known_stop_files(run: Run) -> set[str]:
    """Those that another run could share. A remote run has a folder to itself."""
    return set() if run.settings.remote else stop_files_of(run)


def stop_files_of(run: Run) -> set[str]:
    """Those whose paths its inputs settle, and those that it has read. Absolute, with links resolved."""
    paths = {settled_by_inputs(file.path, run.settings.inputs) for file in run.plan.stop_files.values()}
    paths |= {kept.verdict.path for kept in run.node_states.values() if kept.verdict}
    return {os.path.realpath(os.path.join(run.settings.roots[0], path)) for path in paths if path and "\0" not in path}
