"""The files that a run's steps declared."""

import os

from wfc_runtime.core.run_data import RunData


def missing_artifacts(run: RunData) -> list[str]:
    # A dry run's scratch folder is gone, and a shared run's workspace may be on other machines only.
    artifacts = run.artifacts()
    if not artifacts or run.settings.dry or not os.path.isdir(run.settings.roots[0]):
        return []
    return [name for name, path in artifacts.items() if not os.path.exists(path)]
