"""Keeps everyone but the person who started the server away from it."""

import secrets

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """The token is the first part of every path.

    A cookie would not do: browsers send it to every port of a host, and so to any server that a step has started.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        # Stands in for the token, once, on a browser's command line, which other users of the machine can read.
        self.ticket = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *Headers(HEADERS).raw]
            await send(message)

        await (self._turn_away(scope) or self._app)(scope, receive, send_with_headers)

    def _turn_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, given = headers.get("host", ""), scope["path"].removeprefix("/").partition("/")[0].encode()
        # Any port will do, so that the page works through a tunnel.
        if host.partition(":")[0] not in (LOOPBACK, "localhost"):
            return PlainTextResponse(f"wfc answers only as {LOOPBACK} or localhost.", 403)
        own = f"http://{host}"
        if headers.get("origin", own if scope["method"] in ("GET", "HEAD") else None) != own:
            return PlainTextResponse("wfc answers only its own page.", 403)
        if secrets.compare_digest(given, self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self._token}{scope['path'][len(given) + 1 :]}", 303)
        if not secrets.compare_digest(given, self._token.encode()):
            return PlainTextResponse("This address is incomplete or old. Open the one that `wfc ui` printed.", 403)
        return None
