"""The routes. Pages are rendered here whole; the script only asks for them again and patches in what changed."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import jinja2
import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wfc.presentation import following, wording
from wfc.web import pages
from wfc.web.guard import Guard
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.engine.journal import StoreError
from wfc_runtime.service.runs import Runs
from wfc_runtime.store.store import Listing

MAX_REQUEST_BYTES = 2**20
HERE = Path(__file__).parent


class Acceptance(msgspec.Struct):
    offer: str
    text: str = ""
    count: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1


def make_app(runs: Runs, token: str) -> Guard:
    site = _Site(runs, f"/{token}")
    routes = [
        Route("/", site.run_list),
        Route("/runs/{run}", site.run),
        Route("/runs/{run}", site.control, methods=["POST"]),
        Route("/runs/{run}/raw", site.raw_file),
        Route("/runs/{run}/log", site.raw_log),
        Route("/runs/{run}/{tab}", site.run),
        Mount("/static", StaticFiles(directory=HERE / "static")),
    ]
    handlers: dict[Any, Any] = {Refusal: site.problem, HTTPException: site.problem}
    return Guard(Starlette(routes=[Mount(site.base, routes=routes)], exception_handlers=handlers), token)


class _Site:
    def __init__(self, runs: Runs, base: str) -> None:
        self.runs, self.base = runs, base
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(HERE / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            # Escaping stops markup. This stops the characters that would reorder a command as it is shown.
            finalize=lambda value: inert(value) if type(value) is str else value,
        )
        self._templates.globals |= {"base": base, "wording": wording, "following": following, "link": self._link}
        self._templates.filters |= {"one_line": one_line, "clock": pages.clock, "home": following.from_home}

    async def run_list(self, request: Request) -> Response:
        listings = self.runs.listing()
        return self._live(request, "runs.html", listings, lambda: pages.run_list(listings, request.query_params))

    async def run(self, request: Request) -> Response:
        tab = request.path_params.get("tab", "workflow")
        if tab not in pages.TABS:
            raise HTTPException(404)
        headline = self.runs.headline(request.path_params["run"])
        return self._live(
            request,
            f"{tab}.html",
            [headline],
            lambda: pages.run_page(self.runs, headline.id, tab, request.query_params),
        )

    async def control(self, request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise HTTPException(413, f"a message can be {MAX_REQUEST_BYTES // 2**20} MB at most")
        try:
            given = msgspec.json.decode(body, type=Acceptance, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise HTTPException(400, f"that is not a control: {error}") from None
        run = request.path_params["run"]
        return PlainTextResponse(
            await following.accept(self.runs, run, given.offer, text=given.text, count=given.count)
        )

    async def raw_file(self, request: Request) -> Response:
        view = self.runs.view(request.path_params["run"], files=True)
        return FileResponse(pages.locate(view, request.query_params.get("path", "")), media_type="text/plain")

    async def raw_log(self, request: Request) -> Response:
        lines = self.runs.log(request.path_params["run"], request.query_params.get("node"))
        return PlainTextResponse(following.as_text(lines))

    async def problem(self, request: Request, error: Refusal | HTTPException) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.status_code, "There is no such page." if error.status_code == 404 else error.detail
        else:
            status = 503 if isinstance(error, StoreError) else 409 if request.method == "POST" else 404
            message = str(error)
        if request.method == "POST":
            return PlainTextResponse(inert(message), status)
        return HTMLResponse(self._templates.get_template("problem.html").render(message=message), status)

    def _live(
        self, request: Request, template: str, shown: list[Listing], context: Callable[[], dict[str, Any]]
    ) -> Response:
        """The page, or 304 if it would be the same as the copy that the browser has."""
        tick = time.time() // (1 if any(run.status == "running" for run in shown) else 60)  # It shows times.
        version = f'"{hashlib.sha256(msgspec.json.encode((shown, tick))).hexdigest()[:16]}"'
        if request.headers.get("if-none-match") == version:
            return Response(status_code=304)
        page = self._templates.get_template(template).render(context(), now=time.time(), version=version)
        return HTMLResponse(page)

    def _link(self, *parts: str, **query: object) -> str:
        return pages.address("/".join((self.base, *parts)), query)
