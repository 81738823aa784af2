"""How a diff, and what going back does to the files, are put in words."""

from wfc.presentation.wording import counted
from wfc_compiler.text import one_line
from wfc_runtime.service.diff import Diff, FileDiff
from wfc_runtime.service.going_back import FilesPreview

LISTED_AT_MOST = 20


def stat_lines(diff: Diff) -> list[str]:
    names = [_name(file) for file in diff.files]
    width = min(max(map(len, names), default=0), 60)
    lines = [
        f"{file.change:<8}  {name:<{width}}  {_size(file)}".rstrip()
        for file, name in zip(diff.files, names, strict=True)
    ]
    added, removed = sum(file.added for file in diff.files), sum(file.removed for file in diff.files)
    return [*lines, f"{counted(len(diff.files), 'file')} changed, +{added:,} -{removed:,}"]


def files_lines(preview: FilesPreview, *, done: bool = False) -> list[str]:
    """`done` puts it in the past."""
    lines = [f"  {each.action + 'd' * done:<7}  {one_line(each.path)}" for each in preview.files[:LISTED_AT_MOST]]
    if len(preview.files) > LISTED_AT_MOST:
        lines.append(f"  and {len(preview.files) - LISTED_AT_MOST:,} more")
    lines.insert(0, f"{counted(len(preview.files), 'file').capitalize()}:" if lines else "No file changes.")
    if preview.branch:
        at = f", at {preview.commit[:10]}" if preview.commit else ""
        lines.append(f"Work goes on from the branch {one_line(preview.branch)}{at}. No other branch moves.")
    elif preview.commit:
        lines.append(f"HEAD {'moved' if done else 'moves'} to {preview.commit[:10]}.")
    if preview.conflicts:
        lines.append("Someone else has changed these too, so it will be refused:")
        lines += [f"  {one_line(path)}" for path in preview.conflicts[:LISTED_AT_MOST]]
    if preview.outside:
        lines.append("These ran outside the sandbox, and what they did beyond the files stays done:")
        lines += [f"  {one_line(command, 120)}" for command in preview.outside[:LISTED_AT_MOST]]
        if len(preview.outside) > LISTED_AT_MOST:
            lines.append(f"  and {len(preview.outside) - LISTED_AT_MOST:,} more")
    return lines + preview.notes


def _name(file: FileDiff) -> str:
    return one_line(f"{file.old_path} → {file.path}" if file.old_path else file.path, 500)


def _size(file: FileDiff) -> str:
    if file.binary:
        return "binary"
    return " ".join(f"{sign}{count:,}" for sign, count in (("+", file.added), ("-", file.removed)) if count)
