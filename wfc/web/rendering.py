"""Turns templates into responses. Pages are rendered whole; the script asks for them again and patches them in."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from urllib.parse import urlencode

import jinja2
import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from wfc.presentation import highlights, listing, node_wording, statistics, wording
from wfc.presentation.patches import patch_lines
from wfc.web.pages import Context
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.store.listing import Listing


class Renderer:
    def __init__(self, base: str) -> None:
        self._base = base
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            # Escaping stops markup. This stops the characters that would reorder a command as it is shown.
            finalize=lambda value: inert(str(value)) if type(value) in (str, NodeRef) else value,
        )
        self._templates.globals |= {
            "wording": wording,
            "node_wording": node_wording,
            "highlights": highlights,
            "listing": listing,
            "statistics": statistics,
        }
        self._templates.globals |= {"link": self.link, "NodeRef": NodeRef, "patch_lines": patch_lines}
        self._templates.filters |= {"one_line": one_line, "clock": _clock, "home": wording.from_home}

    def link(self, *parts: str, **query: object) -> str:
        path = "/".join((self._base, *parts))
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return f"{path}?{given}" if given else path

    def page(self, template: str, context: Context, *, status: int = 200, version: str = "") -> Response:
        html = self._templates.get_template(template).render(context, now=time.time(), version=version)
        return HTMLResponse(html, status)

    async def live_page(
        self, request: Request, template: str, shown: Sequence[Listing], context: Callable[[], Awaitable[Context]]
    ) -> Response:
        """The page about the runs `shown`, or 304 if it would be the same as the copy that the browser has."""
        tick = time.time() // (1 if any(run.status == "running" for run in shown) else 60)  # It shows times.
        version = f'"{hashlib.sha256(msgspec.json.encode((shown, tick))).hexdigest()[:16]}"'
        if request.headers.get("if-none-match") == version:
            return Response(status_code=304)
        return self.page(template, await context(), version=version)


def _clock(moment: float, pattern: str = "%H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(moment))
