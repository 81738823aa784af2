"""Which pull request a watch means."""

import json
import re
from pathlib import Path

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line

MAX_REFERENCE_BYTES = 5 * 1024 * 1024
# What follows the number is a tab or an anchor, as in a URL copied from a browser.
_URL = re.compile(
    r"(?:https?://)?(?:www\.(?=github\.com/))?([a-z0-9][a-z0-9.-]*)/([\w.-]+)/([\w.-]+)/pull/([0-9]{1,9})(?:[/?#]\S*)?",
    re.ASCII | re.IGNORECASE,
)


class Address(Struct, frozen=True):
    host: str
    owner: str
    repository: str
    number: int

    @property
    def label(self) -> str:
        return f"{self.owner}/{self.repository}#{self.number}"

    @property
    def identity(self) -> str:
        return f"{self.host}/{self.label}".lower()


def parse_url(url: str) -> Address:
    if not (match := _URL.fullmatch(url.strip())):
        raise Refusal(
            f"`{one_line(url)}` is not a pull request's URL, such as https://github.com/OWNER/REPO/pull/42",
            code="invalid_watch",
        )
    return Address(match[1].lower(), match[2], match[3], int(match[4]))


def read_reference(path: Path) -> Address:
    """The pull request that a `prRef` file names."""
    try:
        if not path.is_file():
            raise Refusal(f"there is no prRef file {path}; a step before the watch must write it", code="invalid_watch")
        if path.stat().st_size > MAX_REFERENCE_BYTES:
            raise Refusal(
                f"the prRef file {path} is over {MAX_REFERENCE_BYTES // 2**20} MB; it needs only a `url`",
                code="invalid_watch",
            )
        document = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise Refusal(f"the prRef file {path} cannot be read as JSON: {error}", code="invalid_watch") from None
    if not isinstance(document, dict) or not isinstance(document.get("url"), str):
        raise Refusal(
            f'the prRef file {path} must hold an object like {{"url": "https://github.com/o/r/pull/42"}}',
            code="invalid_watch",
        )
    return parse_url(document["url"])
