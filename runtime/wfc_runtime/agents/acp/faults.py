"""What a provider's trouble means for the step: try again, wait, or fetch a person.

An error's code and data decide where they can. The wordings are those in the agents' own sources.
"""

import re
import time
from datetime import datetime
from typing import Literal

from msgspec import Struct

from wfc_compiler.text import one_line
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.reset_times import reset_time
from wfc_runtime.messages import Faulted, Suspended

Cause = Literal["login", "quota", "throttle", "other"]

LONG_WAIT_SECONDS = 300  # A throttle that lasts longer is as good as a spent quota.
_MIN_WAIT_SECONDS = 10  # Or a provider whose clock is behind would be asked in a tight loop.
_MAX_GUESSED_WAIT_SECONDS = 900
_MAX_WAIT_SECONDS = 40 * 86400
_MAX_NOTICE_LENGTH = 400

# ACP's codes, and HTTP's, which some agents pass on.
_CAUSE_OF_CODE: dict[int, Cause] = {-32000: "login", 401: "login", 403: "login", -32003: "quota", 402: "quota"}
_CAUSE_OF_CLAUDE_KIND: dict[str, Cause] = {
    **dict.fromkeys(("authentication_failed", "oauth_org_not_allowed", "verification_required"), "login"),
    "cloud_credential_error": "login",
    **dict.fromkeys(("billing_error", "account_on_hold"), "quota"),
}
_QUOTA_NOTICES = (
    r"You(.ve| have)? (hit|reached|exceeded|exhausted) your [\w .-]{0,30}(limit|quota|cap|capacity|budget)\b",
    r"(You.re|Your (org|workspace) is) out of (extra )?(usage|credits)",  # Claude and Codex.
    r"Your (seat type doesn.t include (extra )?usage|usage allocation has been disabled|group.s usage limit is)",
    r"[\w .]{1,20} requires usage credits",
    r"([\w -]{1,20} )?(usage|request) limit reached\b(?! (is|was|now|errors?|messages?)\b)",  # OpenCode and Kiro.
    r"(Free usage exceeded|Quota exceeded|Credit balance is too low)($|[.:,]| ·| for\b)",
    r"To use Codex with your ChatGPT plan",
)
_OTHER_NOTICES = (
    r"(?-i:API Error)(:| \()",
    r"(Invalid API key|Not logged in|Too many requests|Rate limit (reached|exceeded))($|[.:,]| ·| for\b)",
)
# What agents say in a model's voice, and then end the turn as if all were well.
_NOTICE = re.compile(rf"\W*({'|'.join((*_QUOTA_NOTICES, *_OTHER_NOTICES))})", re.I)
_WORDS: dict[Cause, re.Pattern[str]] = {
    "quota": re.compile(
        "|".join(_QUOTA_NOTICES) + r"|quota|credit balance|insufficient (balance|credits|funds)"
        r"|(usage|monthly|weekly|daily) [\w ]{0,12}limit",
        re.I,
    ),
    "throttle": re.compile(r"\b429\b|too many requests|rate[ _-]?limit|throttl", re.I),
    "login": re.compile(
        r"api[ _-]?key|unauthori[sz]ed|authenticat|\b(log|sign)(ged|ed)? ?in\b|credential|\b401\b", re.I
    ),
}


class Trouble(Struct, frozen=True):
    cause: Cause
    text: str
    until: float | None = None  # When the provider said to come back, in seconds since the epoch.

    def result(self, backend: str, throttles: int) -> Faulted | Suspended:
        """`throttles` counts the turns in a row that were turned away before this one."""
        if self.cause == "other":
            return Faulted(f"{backend}: {self.text}")
        if self.cause == "login":
            return Suspended("provider", f"{backend} needs you to sign in, or to check its key: {self.text}")
        state = "is out of quota" if self.cause == "quota" else "is being throttled"
        if (until := self._end_of_wait(throttles)) is None:
            return Suspended("provider", f"{backend} {state}: {self.text}", out_of_quota=True)
        shown = datetime.fromtimestamp(until).astimezone().strftime("%a %d %b %H:%M:%S %Z")
        is_spent = self.cause == "quota" or until > time.time() + LONG_WAIT_SECONDS
        message = f"{backend} {state} until {shown}: {self.text}"
        if self.until is None:
            message = f"{backend} {state}, and will be tried again on {shown}: {self.text}"
        return Suspended("provider", message, until=until, out_of_quota=is_spent)

    def _end_of_wait(self, throttles: int) -> float | None:
        now = time.time()
        if self.until is not None:
            return min(max(self.until, now + _MIN_WAIT_SECONDS), now + _MAX_WAIT_SECONDS)
        if self.cause == "throttle":
            return now + min(_MIN_WAIT_SECONDS * 2.0 ** min(throttles, 10), _MAX_GUESSED_WAIT_SECONDS)
        return None


def is_notice(message: str) -> bool:
    return len(message) <= _MAX_NOTICE_LENGTH and bool(_NOTICE.match(message))


def trouble_of(error: AgentError, said: str = "") -> Trouble:
    """`said` is the turn's last message, where some agents put the provider's own words."""
    words = [str(error)]
    for extra in (error.data.get("details"), error.data.get("message"), said if is_notice(said) else None):
        if isinstance(extra, str) and not any(extra in each for each in words):
            words.append(extra)
    text = ": ".join(words).removeprefix("Internal error: ")[:4000]  # JSON-RPC's name for any error.
    cause = _cause(error, text)
    return Trouble(cause, one_line(text, 600), reset_time(error.data, text, time.time()))


def _cause(error: AgentError, text: str) -> Cause:
    if error.code is None:
        return "other"  # It died or fell silent, and whatever it printed last is no verdict.
    kind = str(error.data.get("errorKind"))
    stated = _CAUSE_OF_CLAUDE_KIND.get(kind) or _CAUSE_OF_CODE.get(error.code)
    worded = next((cause for cause, pattern in _WORDS.items() if pattern.search(text)), None)
    # Providers use one status for a throttle and for a spent quota, so only the words can tell them apart.
    if error.code == 429 or (kind == "rate_limit" and not stated):
        return "quota" if worded == "quota" else "throttle"
    return stated or worded or "other"
