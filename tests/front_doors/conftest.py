import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from tests.front_doors.stage import Stage
from tests.support.real_agents import model as model
from tests.support.scratch import need
from wfc.web.app import make_app
from wfc.web.pages.launch import Launcher
from wfc_runtime.service.launch import Options
from wfc_runtime.service.runs import Runs

PROGRAMS = {name: shutil.which(name) for name in ("chromium", "tmux")}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def programs():
    """Where they are on the real PATH, which `stage` hides."""
    return PROGRAMS


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def stage(scratch, monkeypatch):
    for name in ("PATH", "HOME", "SHELL"):  # Detached drivers inherit these.
        monkeypatch.setenv(name, scratch.env[name])
    monkeypatch.chdir(scratch.root)
    stage = Stage(scratch)
    yield stage
    stage.close()


@pytest.fixture
def site(stage):
    """The page's server, with its `address` and `app`."""
    with Runs(stage.db) as runs, socket.create_server(("127.0.0.1", 0)) as listener:
        app = make_app(runs, "secret", Launcher((str(stage.root),), Options(trust=True)))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        server.app, server.origin = app, f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.address = f"{server.origin}/secret/"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield server
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser(programs):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need(programs["chromium"], ".ci/install-browser"))


@pytest.fixture
def page(browser, site):
    page = browser.new_page(base_url=site.address, reduced_motion="reduce")
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(site.address) or trouble.append(request.url))
    yield page
    page.close()
    assert not trouble
