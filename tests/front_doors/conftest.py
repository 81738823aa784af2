import shutil
import socket
import threading

import pytest
import uvicorn

from tests.front_doors.stage import Stage
from wfc.web.app import make_app
from wfc_runtime.service.runs import Runs

PROGRAMS = {name: shutil.which(name) for name in ("chromium", "tmux")}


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
        app = make_app(runs, "secret")
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        server.app, server.origin = app, f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.address = f"{server.origin}/secret/"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield server
        server.should_exit = True
        thread.join()
