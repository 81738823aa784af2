"""The Artifacts tab, and the files behind it."""

import os
from pathlib import Path

from wfc.web.pages import Context, Query
from wfc_compiler.errors import Refusal
from wfc_runtime.service.view import RunView
from wfc_runtime.workspace.roots import confine

BYTES_SHOWN = 200_000
IMAGE_TYPES = {
    ".avif": "image/avif",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


def context(view: RunView, query: Query) -> Context:
    path = query.get("path", next(iter(view.artifacts.values()), None))
    return {"path": path, "file": None if path is None else preview(view, path)}


def preview(view: RunView, path: str) -> Context:
    """`form` says which of the other keys there are."""
    try:
        found = locate(view, path)
    except Refusal as refusal:
        return {"form": "missing" if refusal.code == "not_found" else "refused", "reason": str(refusal)}
    size = found.stat().st_size
    if image_type(found):
        return {"form": "image", "size": size, "version": found.stat().st_mtime_ns}
    with found.open("rb") as file:
        data = file.read(BYTES_SHOWN)
    if b"\0" in data:
        return {"form": "binary", "size": size}
    return {"form": "text", "size": size, "text": data.decode("utf-8-sig", "replace"), "cut": size > BYTES_SHOWN}


def locate(view: RunView, path: str) -> Path:
    """One of the run's artifacts or changed files. A step may have put a link in its place."""
    if path not in (*view.artifacts.values(), *(view.summary.changed_files or ())):
        raise Refusal("that is neither an artifact of this run nor a file that it changed", code="not_permitted")
    found = confine(path, view.roots)
    if not os.path.exists(found):
        raise Refusal("there is no file at this path", code="not_found")
    if not (os.path.isfile(found) and os.access(found, os.R_OK)):
        raise Refusal("this is a folder" if os.path.isdir(found) else "this is not a readable file", code="file_error")
    return found


def image_type(path: Path) -> str | None:
    return IMAGE_TYPES.get(path.suffix.lower())
