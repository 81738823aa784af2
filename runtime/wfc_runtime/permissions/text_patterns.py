"""Matches rules with commands, URLs, hosts and the names of tools."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from wfc_runtime.permissions.rules import Rule


def covers_text(rule: Rule, text: str) -> bool:
    if rule.capability == "web_fetch" and rule.syntax == "glob":
        return _covers_url(rule, text)
    return (rule.match is None or _matches(rule, rule.match, text)) and not excludes(rule, text)


def excludes(rule: Rule, text: str) -> bool:
    return _matches(rule, rule.exclude, text)


def text_matches(patterns: Iterable[str], text: str) -> bool:
    """`*` is any text. `git status *` also matches a bare `git status`."""
    return any(
        _fits(_pieces(pattern), text) or (pattern.endswith(" *") and _fits(_pieces(pattern[:-2]), text))
        for pattern in patterns
    )


def names_exactly(rule: Rule, text: str) -> bool:
    """Whether one of its patterns is this very text, with no wildcard."""
    return rule.syntax == "glob" and any(_pieces(pattern) == [text] for pattern in rule.match or ())


def escape_text(text: str) -> str:
    return re.sub(r"[*\\]", r"\\\g<0>", text)


def origin_of(url: str) -> tuple[str, str]:
    """Its scheme, host and port as written, and its host alone. Both are empty if it is no URL."""
    try:
        parts = urlsplit(url.replace("\\", "/"))  # Browsers and agents take a backslash for a slash.
    except ValueError:
        return "", ""
    return (f"{parts.scheme}://{parts.netloc}", parts.hostname.rstrip(".")) if parts.hostname else ("", "")


def _covers_url(rule: Rule, url: str) -> bool:
    def matches(patterns: Iterable[str], *, widely: bool) -> bool:
        """A pattern with no `:` or `/` names hosts, so `*.example.com` does not admit `other.net/.example.com`."""
        hosts = [pattern.lower() for pattern in patterns if not re.search("[:/]", pattern)]
        urls = [pattern for pattern in patterns if widely or re.search("[:/]", pattern)]
        return text_matches(hosts, origin_of(url)[1]) or text_matches(urls, url)

    matched = rule.match is None or matches(rule.match, widely=rule.restricts)
    return matched and not matches(rule.exclude, widely=not rule.restricts)


def _matches(rule: Rule, patterns: Iterable[str], text: str) -> bool:
    if rule.syntax == "regex":
        return any(re.fullmatch(pattern, text, re.DOTALL) for pattern in patterns)
    return text_matches(patterns, text)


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
