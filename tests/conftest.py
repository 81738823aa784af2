import gc
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support.scratch import OrdinaryScratch, Scratch  # noqa: E402
from tests.support.stage import Stage  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# Under nohup or in the background these are ignored, and the processes that tests signal would inherit that.
for ignorable in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(ignorable) is signal.SIG_IGN:
        signal.signal(ignorable, lambda *_: None)


def pytest_collection_finish():
    """Searching every imported module and collected test for garbage would take a fifth of the simulations' time."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Tests that call wfc in this process must not see the developer's settings, agents or runs."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "WFC_DB", "WFC_TRUST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def scratch(tmp_path):
    box = Scratch(tmp_path)
    yield box
    box.close()


@pytest.fixture
def ordinary():
    """A scratch in which wfc runs without root's powers."""
    box = OrdinaryScratch()
    yield box
    box.close()


@pytest.fixture
def runs(tmp_path_factory):
    """The control API on a real database. Its crashes are simulated, so it need not wait for the disk."""
    from sqlalchemy import event

    from wfc_runtime.service.runs import Runs

    with Runs(str(tmp_path_factory.mktemp("store") / "runs.db")) as opened:
        engine = opened.store.database.engine
        engine.dispose()
        event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
        yield opened


@pytest.fixture
def stage(tmp_path):
    box = Stage(tmp_path)
    yield box
    box.close()


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Server

    server = Server()
    yield server
    server.close()
