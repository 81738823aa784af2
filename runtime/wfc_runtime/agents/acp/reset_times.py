"""Finds out from a provider's error when it is worth asking again."""

import contextlib
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import dateutil.parser

from wfc_runtime.agents.profiles.brief import Json

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|(?:s|m|h|d)(?=[\W\d]|$)|sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?)"
_LEAD = r"\b(?:resets?|try again|retry)"
# OpenCode's "reset in 2 hours 5 minutes", Gemini's "reset after 2h5m10s" and "retry in 34.5s".
_DELAY = re.compile(rf"{_LEAD} (?:in|after) (?P<delay>(?:{_AMOUNT},? ?(?:and )?)+)", re.I)
# Claude's "resets 3pm (Europe/Paris)" and "resets Jan 6, 3:30pm", Codex's "Try again at Jan 6th, 2027 3:30 PM".
_MOMENT = re.compile(
    rf"{_LEAD} (?:at |on )?(?P<day>[a-z]{{3,9}} \d\d?(?:st|nd|rd|th)?,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<time>\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d)(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)
_LATENESS = timedelta(minutes=5)  # A time of day that is no longer ago than this means today's.


def reset_time(data: Json, text: str, now: float) -> float | None:
    """Seconds since the epoch, from the error's data if it is there, and otherwise from its words."""
    match data:
        case {"resetsAt": str(moment)}:
            with contextlib.suppress(ValueError):
                return datetime.fromisoformat(moment).timestamp()
        case {"rateLimit": {"status": "rejected", "resetsAt": int(seconds) | float(seconds)}}:
            return seconds
    if found := _DELAY.search(text):
        amounts = re.findall(_AMOUNT, found["delay"].lower())
        return now + sum(float(number) * (_UNITS.get(unit) or _UNITS[unit[0]]) for number, unit in amounts)
    if found := _MOMENT.search(text):
        with contextlib.suppress(ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
            return _next_moment(found["day"] or "", found["time"], found["zone"], now).timestamp()
    return None


def _next_moment(day: str, time: str, zone: str | None, now: float) -> datetime:
    present = datetime.fromtimestamp(now, ZoneInfo(zone) if zone else None)
    moment = dateutil.parser.parse(day + time, default=present.replace(minute=0, second=0, microsecond=0))
    if moment >= present - _LATENESS:
        return moment
    if not day:
        return moment + timedelta(days=1)
    return moment.replace(year=moment.year + 1) if moment.month < present.month else moment
