"""Tells trouble that a person must fix from trouble that may pass, and notices from answers."""

import contextlib
import re
import time
from datetime import datetime

from wfc_compiler.text import one_line
from wfc_runtime.agents.acp.session import AgentError
from wfc_runtime.messages import Faulted, Suspended, Usage

_LOGIN_CODES = (-32000, 401, 403)  # ACP's code, and HTTP's, which some agents pass on.
_QUOTA_CODES = (-32003, 402)
_LOGIN = re.compile(r"api[ _-]?key|unauthori[sz]ed|authenticat|\b(log|sign)(ged|ed)? ?in\b|credential|\b401\b", re.I)
_QUOTA = re.compile(
    r"quota|billing|credit balance|insufficient (balance|credits|funds)|(usage|monthly|weekly|daily) [\w ]{0,12}limit"
    r"|(hit|reached) your [\w -]{0,20}limit",
    re.I,
)
# What agents say in a model's voice, and then end the turn as if all were well.
_NOTICE = re.compile(
    r"\W*(API Error\b|Invalid API key|Credit balance is too low|Too many requests|Rate limit (reached|exceeded)"
    r"|You(.ve| have) (hit|reached|exceeded) (your|the) [\w -]{0,30}(limit|quota)|Quota exceeded"
    r"|(Claude (AI )?usage|Monthly (usage |request )?|Usage ) ?limit reached)",
    re.I,
)
_MAX_NOTICE_LENGTH = 400


def is_notice(message: str) -> bool:
    return len(message) <= _MAX_NOTICE_LENGTH and bool(_NOTICE.match(message))


def fault_of(error: AgentError, backend: str, usage: Usage | None, said: str = "") -> Faulted | Suspended:
    """`said` is the turn's last message, where some agents put the provider's own words."""
    details = (error.data.get(key) for key in ("details", "message"))
    words = [str(error), *(each for each in details if isinstance(each, str)), *([said] if is_notice(said) else ())]
    text = one_line(": ".join(dict.fromkeys(words)), 600)
    if error.code is None:
        return Faulted(f"{backend}: {text}", usage)
    if error.code in _QUOTA_CODES or error.data.get("errorKind") == "billing_error" or _QUOTA.search(text):
        return Suspended("provider", f"{backend} is out of quota: {text}", until=_reset_time(error), usage=usage)
    if error.code in _LOGIN_CODES or _LOGIN.search(text):
        return Suspended("provider", f"{backend} needs you to sign in, or to check its key: {text}", usage=usage)
    return Faulted(f"{backend}: {text}", usage)


def _reset_time(error: AgentError) -> float | None:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        # Never at once, or a provider whose clock is behind would be asked in a tight loop.
        return max(datetime.fromisoformat(error.data["resetsAt"]).timestamp(), time.time() + 10)
    return None
