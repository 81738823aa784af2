"""How rules are written, gathered and matched."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, cast, get_args

from wfc_compiler.errors import Refusal
from wfc_runtime.config import Permissions, Rule
from wfc_runtime.messages import Access, Capability

Effect = Literal["allow", "ask", "deny"]
FILE_CAPABILITIES = ("fs_read", "fs_write")


def parse_rule(text: str, effect: Effect) -> Rule:
    """From `CAPABILITY:PATTERN`, or a bare capability."""
    capability, colon, pattern = (part.strip() for part in text.partition(":"))
    if capability not in get_args(Capability) or (colon and not pattern):
        raise Refusal(
            f"`{text}` is not a permission rule; write CAPABILITY or CAPABILITY:PATTERN, such as 'shell:npm test*', "
            f"with one of {', '.join(get_args(Capability))}",
            code="invalid_settings",
        )
    return Rule(cast(Capability, capability), effect, (pattern,) if pattern else None)


def rules_in(permissions: Permissions, workspace: Path | None) -> list[Rule]:
    """Those that hold in `workspace`."""
    short: dict[Effect, list[str]] = {"allow": permissions.allow, "ask": permissions.ask, "deny": permissions.deny}
    here = workspace and workspace.resolve()
    return [
        *(parse_rule(text, effect) for effect, texts in short.items() for text in texts),
        *(
            rule
            for rule in permissions.rules
            if not rule.workspace or Path(rule.workspace).expanduser().resolve() == here
        ),
    ]


def exact_pattern(access: Access) -> str:
    """A pattern that matches this subject and no other."""
    special = r"[*?\[\]{}\\]" if access.capability in FILE_CAPABILITIES else r"[*\\]"
    return re.sub(special, r"\\\g<0>", access.subject)


def covers_all(rule: Rule) -> bool:
    return not rule.exclude and (rule.match is None or any(set(pattern) == {"*"} for pattern in rule.match))


def names_exactly(rule: Rule, text: str) -> bool:
    """Whether one of its patterns is this very text, with no wildcard."""
    return any(_pieces(pattern) == [text] for pattern in rule.match or ())


def covers_text(rule: Rule, text: str) -> bool:
    return (rule.match is None or text_matches(rule.match, text)) and not text_matches(rule.exclude, text)


def covers_path(rule: Rule, path: str, roots: Sequence[str]) -> bool:
    """A rule that restricts is read widely: in any case of letters, and with a leading `**` reaching past the roots."""
    widely = rule.effect != "allow"
    matched = rule.match is None or path_matches(rule.match, path, roots, widely=widely)
    return matched and not path_matches(rule.exclude, path, roots, widely=not widely)


def text_matches(patterns: Iterable[str], text: str) -> bool:
    """`*` is any text. `git status *` also matches a bare `git status`."""
    return any(
        _fits(_pieces(pattern), text) or (pattern.endswith(" *") and _fits(_pieces(pattern[:-2]), text))
        for pattern in patterns
    )


def path_matches(patterns: Iterable[str], path: str, roots: Sequence[str], *, widely: bool = False) -> bool:
    """Globs, relative to any root unless they start with `/` or `~`. A folder's pattern covers what is in it."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | (glob.IGNORECASE if widely else glob.CASE)
    for pattern in patterns:
        # The folders that it spells out, and what is left to match.
        fixed = re.match(r"(?:[^/*?\[{\\]*(?:/|\Z))*", pattern)
        assert fixed
        rest = pattern[fixed.end() :].rstrip("/")
        for root in ["/"] if widely and pattern.startswith("**") else roots:
            folder = os.path.normpath(os.path.join(root, os.path.expanduser(fixed[0])))
            # The path has its links resolved, so the folder must too. An allow rule gets that only outside the roots,
            # where a step cannot have planted the link.
            folders = {folder, os.path.realpath(folder)} if widely or not is_inside(folder, roots) else {folder}
            globs = [os.path.join(glob.escape(each), rest, "**") for each in folders]
            if glob.globmatch(f"{path}/", globs, flags=flags):
                return True
    return False


def is_inside(path: str, roots: Iterable[str]) -> bool:
    return any(Path(path).is_relative_to(root) for root in roots)


def _pieces(pattern: str) -> list[str]:
    """The literal text between its wildcards."""
    pieces = [""]
    for part in re.findall(r"\\[*\\]|\*|[^*\\]+|\\", pattern):
        if part == "*":
            pieces.append("")
        else:
            pieces[-1] += part[-1] if part[0] == "\\" else part
    return pieces


def _fits(pieces: list[str], text: str) -> bool:
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text.endswith(last) and position <= len(text) - len(last)
