"""How a rerun's preview is put in words."""

from wfc.presentation import wording
from wfc.presentation.changes import files_lines
from wfc_compiler.text import one_line
from wfc_runtime.service.rerun.service import RerunPreview
from wfc_runtime.service.run_files import listed

STARTS_SHOWN = 10


def rerun_lines(preview: RerunPreview, how_to_force: str = "name the first with --from") -> list[str]:
    lines = [f"Reuses nothing of {preview.run}."]
    if preview.reused:
        saving = [wording.duration(preview.saved_seconds), wording.spent(preview.saved)]
        steps = wording.counted(len(preview.reused), "step")
        lines = [
            f"Reuses {steps} of {preview.run}: {listed(preview.reused)}.",
            f"That saves {', '.join(filter(None, saving))}.",
        ]
    lines += [one_line(f"Goes on from {start.node}: {start.reason}.", 400) for start in preview.starts[:STARTS_SHOWN]]
    if len(preview.starts) > STARTS_SHOWN:
        lines.append(f"And from {len(preview.starts) - STARTS_SHOWN:,} more.")
    if not preview.starts:
        lines.append(f"No step differs, so none will run. To run some again, {how_to_force}.")
    if preview.redone:
        lines.append(f"Leaves behind the old work of {listed(preview.redone)}.")
    if preview.worktree:
        lines.append(f"Works in a new worktree: {one_line(preview.worktree, 500)}")
    return lines + files_lines(preview.files)
