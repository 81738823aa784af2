"""Makes `run.dir`, a run's scratch folder in the workspace."""

from pathlib import Path

from wfc_compiler.errors import Refusal


def make_run_dir(path: str) -> None:
    """Before each piece of work, since a step's `git clean -x` removes it."""
    folder = Path(path)
    ignore_file = folder.parent / ".gitignore"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not ignore_file.is_symlink() and not ignore_file.exists():
            ignore_file.write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise Refusal(f"cannot make `run.dir` at {folder}: {error.strerror}", code="file_error") from None
