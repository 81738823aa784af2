"""The environment of a confined command."""

import re
from collections.abc import Mapping, Sequence

from wfc_runtime.permissions.text_patterns import text_matches

SECRET_NAME = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|AUTH(?!OR_|OR$)|KEYS?(_|$)"
    r"|(^|_)(PASS|PAT|DSN|JWT|SESSION|PRIVATE)(_|$)|_PWD$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"://[^/\s@]++@|-----BEGIN |\b(gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|AKIA|eyJ)[\w-]{16}"
    r"""|(?i:(key|token|secret|password|authorization)["']?\s*[:=])"""
)
# These lead to places that a confined command cannot reach, and their defaults work.
_ELSEWHERE = re.compile(r"XDG_\w+_(HOME|DIR)|(\w+_)?PROXY|TE?MP|DISPLAY|WAYLAND_DISPLAY|GIT_CONFIG\w*", re.IGNORECASE)
_UNATTENDED = {
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # An index that `git status` had refreshed would have to be carried back.
    # Their checks for a newer version would fill each summary's list of what was blocked.
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def confined_environment(env: Mapping[str, str], passed: Sequence[str]) -> dict[str, str]:
    """`passed` has patterns of names to keep, whatever they look like."""
    kept = {name: value for name, value in env.items() if text_matches(passed, name) or not _is_left_out(name, value)}
    return kept | _UNATTENDED


def proxy_variables(port: int) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    variables = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1,0.0.0.0"}
    return variables | {name.upper(): value for name, value in variables.items()} | {"NODE_USE_ENV_PROXY": "1"}


def looks_secret(value: str) -> bool:
    return bool(_SECRET_VALUE.search(value))


def _is_left_out(name: str, value: str) -> bool:
    if name in ("PATH", "HOME"):
        return False
    return bool(SECRET_NAME.search(name) or looks_secret(value) or _ELSEWHERE.fullmatch(name))
