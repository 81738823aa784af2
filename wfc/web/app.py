"""The routes."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wfc.presentation import going_back, offers, transcript
from wfc.web.guard import Guard
from wfc.web.pages import Context, Query, artifacts, changes, launch, run_list, stats, timeline, workflow
from wfc.web.pages.launch import Launcher
from wfc.web.rendering import Renderer
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert
from wfc_runtime.core.state import FINAL
from wfc_runtime.service.diff import diff
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.statistics import ended
from wfc_runtime.service.view import RunView
from wfc_runtime.store.listing import Listing

T = TypeVar("T")

TABS = ("workflow", "timeline", "summary", "files", "artifacts")
MAX_REQUEST_BYTES = 2**20


def make_app(runs: Runs, token: str, launcher: Launcher) -> Guard:
    base = f"/{token}"
    site = _Site(runs, Renderer(base), launcher)
    routes = [
        Route("/", site.run_list),
        Route("/stats", site.stats),
        Route("/new", site.launch_form),
        Route("/new", site.launch, methods=["POST"]),
        Route("/runs/{run}", site.run),
        Route("/runs/{run}", site.control, methods=["POST"]),
        Route("/runs/{run}/raw", site.raw_file),
        Route("/runs/{run}/download", site.download),
        Route("/runs/{run}/log", site.raw_log),
        Route("/runs/{run}/patch", site.raw_patch),
        Route("/runs/{run}/back", site.go_back, methods=["POST"]),
        Route("/runs/{run}/{tab}", site.run),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
    ]
    handlers: dict[Any, Any] = {Refusal: site.problem, HTTPException: site.problem}
    return Guard(Starlette(routes=[Mount(base, routes=routes)], exception_handlers=handlers), token)


class _Site:
    def __init__(self, runs: Runs, renderer: Renderer, launcher: Launcher) -> None:
        self._runs, self._renderer, self._launcher = runs, renderer, launcher
        self._diffs = changes.Diffs(runs)
        self._last_shown: tuple[Listing, RunView] | None = None

    async def run_list(self, request: Request) -> Response:
        listings = self._runs.listing()

        async def context() -> Context:
            return run_list.context(self._runs, listings, request.query_params)

        return await self._renderer.live_page(request, "runs.html", listings, context)

    async def stats(self, request: Request) -> Response:
        listings = ended(self._runs.listing())

        async def context() -> Context:
            return stats.context(self._runs, listings, request.query_params)

        return await self._renderer.live_page(request, "stats.html", listings, context)

    async def launch_form(self, request: Request) -> Response:
        async def context() -> Context:
            return launch.context(self._launcher, request.query_params)

        return await self._renderer.live_page(request, "launch.html", [], context)

    async def launch(self, request: Request) -> Response:
        run_id = await launch.start(self._runs, self._launcher, await _read(request, dict[str, str]))
        return PlainTextResponse("Started.", 201, {"location": self._renderer.link("runs", run_id)})

    async def run(self, request: Request) -> Response:
        tab = request.path_params.get("tab", "workflow")
        if tab not in (*TABS, "back"):
            raise HTTPException(404)
        headline = self._runs.headline(request.path_params["run"])
        return await self._renderer.live_page(
            request, f"{tab}.html", [headline], lambda: self._tab(headline, tab, request.query_params)
        )

    async def control(self, request: Request) -> Response:
        given = await _read(request, offers.Acceptance)
        return PlainTextResponse(await offers.accept(self._runs, request.path_params["run"], given, "on the page"))

    async def go_back(self, request: Request) -> Response:
        run = self._runs.headline(request.path_params["run"])
        asked = await _read(request, going_back.GoingBack)
        message, next_run = await going_back.go_back(
            self._runs, run.id, asked, trust=self._launcher.trusts(run.workspace)
        )
        return PlainTextResponse(message, headers={"location": self._renderer.link("runs", next_run)})

    async def raw_patch(self, request: Request) -> Response:
        found = await diff(self._runs, request.path_params["run"], request.query_params.get("node"))
        return PlainTextResponse("".join(file.patch for file in found.files))

    async def raw_file(self, request: Request) -> Response:
        return FileResponse(self._file(request), media_type="text/plain")

    async def download(self, request: Request) -> Response:
        """As an attachment, which a browser never opens as a page. An <img> shows it all the same."""
        path = self._file(request)
        media_type = artifacts.image_type(path) or "application/octet-stream"
        return FileResponse(path, media_type=media_type, filename=path.name)

    async def raw_log(self, request: Request) -> Response:
        query = request.query_params
        lines = self._runs.log(request.path_params["run"], query.get("node"), verbose="verbose" in query)
        return PlainTextResponse(transcript.as_text(lines))

    async def problem(self, request: Request, error: Refusal | HTTPException) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.status_code, "There is no such page." if error.status_code == 404 else error.detail
        else:
            status = 503 if error.code == "database_error" else 409 if request.method == "POST" else 404
            message = str(error)
        if request.method == "POST":
            return PlainTextResponse(inert(message), status)
        return self._renderer.page("problem.html", {"message": message}, status=status)

    def _overview(self, run: Listing) -> RunView:
        """A run that has ended is read once for all the pages that are opened on it."""
        if not (self._last_shown and self._last_shown[0] == run and run.status in FINAL):
            self._last_shown = run, self._runs.overview(run.id)
        return self._last_shown[1]

    async def _tab(self, run: Listing, tab: str, query: Query) -> Context:
        view = self._overview(run)
        context: Context = {"run": view, "tab": tab, "tabs": TABS, "offers": offers.offers_for(view)}
        context |= {"ways": going_back.ways_for(view), "pause_changes": await changes.of_pauses(self._diffs, view)}
        match tab:
            case "workflow":
                context |= workflow.context(self._runs, view, query)
            case "timeline":
                context |= timeline.context(view, query)
            case "files":
                context |= await changes.context(self._diffs, view, query)
            case "back":
                asked = _from_query(query, going_back.GoingBack)
                trust = self._launcher.trusts(view.project)
                context |= {"asked": asked, "preview": await going_back.preview(self._runs, run.id, asked, trust=trust)}
            case "artifacts":
                context |= artifacts.context(view, query)
        return context

    def _file(self, request: Request) -> Path:
        view = self._runs.view(request.path_params["run"], files=True)
        return artifacts.locate(view, request.query_params.get("path", ""))


async def _read(request: Request, form: type[T]) -> T:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"a message can be {MAX_REQUEST_BYTES // 2**20} MB at most")
    try:
        return msgspec.json.decode(body, type=form, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(400, f"that is not one of the page's forms: {error}") from None


def _from_query(query: Query, form: type[T]) -> T:
    try:
        return msgspec.convert(dict(query), form, strict=False)
    except msgspec.ValidationError:
        raise HTTPException(404) from None
