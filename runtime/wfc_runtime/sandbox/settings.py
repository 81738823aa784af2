"""`[sandbox]` in `wfc.toml`."""

from pathlib import Path

from wfc_runtime.config import SandboxTable, config_paths, load_config_file


def load_sandbox_settings(workspace: Path) -> SandboxTable | None:
    """None if it is turned off. The user's lists and the workspace's add up, and the user's `enabled` wins."""
    tables = [load_config_file(path).sandbox for path in config_paths(workspace)]
    enabled = next((table.enabled for table in tables if table.enabled is not None), None)
    if enabled is False:
        return None
    return SandboxTable(
        enabled=enabled,
        read=[path for table in tables for path in table.read],
        write=[path for table in tables for path in table.write],
        env=[name for table in tables for name in table.env],
    )
