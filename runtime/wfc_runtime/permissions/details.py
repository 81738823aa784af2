"""What a person must see of a request before they answer it: its arguments, or its diff."""

import difflib
import hashlib
import json
import os

from wfc_compiler.text import storable

MAX_SHOWN = 50_000  # Characters.


def shown_arguments(arguments: object) -> str:
    return _shown(json.dumps(arguments, indent=2, sort_keys=True, ensure_ascii=False))


def shown_diff(edits: list[tuple[str, str, str]]) -> str:
    """Each edit is a path, with the text before and after."""
    lines = []
    for path, old, new in edits:
        name = os.path.basename(path)
        lines += [f"--- {name}", f"+++ {name}"]
        lines += list(difflib.unified_diff(_lines(old), _lines(new), lineterm=""))[2:]
    return _shown("\n".join(lines))


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [*whole, f"{rest}\n\\ No newline at end of file"] if rest else whole


def _shown(text: str) -> str:
    """An answer is matched by this text, so what is cut off leaves its digest."""
    text = storable(text)
    if len(text) <= MAX_SHOWN:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"{text[:MAX_SHOWN]}\n… and {len(text) - MAX_SHOWN} more characters (SHA-256 of the whole: {digest})"
