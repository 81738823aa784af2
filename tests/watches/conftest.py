import asyncio
import json
import os
import uuid

import pytest

from tests.support.github import URL, GitHub
from wfc_runtime.messages import Poll, Polled
from wfc_runtime.ports import Site
from wfc_runtime.system.processes import Spawner
from wfc_runtime.watches import check_at_launch, handler_for


class Watch:
    """Stands in for a run: it is the handler's link, and keeps the cursor as the store would."""

    def __init__(self, handler, roots, **config):
        self.handler, self.config, self.cursor = handler, config, None
        self.site = Site(uuid.uuid4().hex, tuple(map(str, roots)))
        self.logged, self.admitted, self.verdict = [], [], None

    def log(self, kind, text):
        self.logged.append((kind, text))

    async def admit(self, command):
        self.admitted.append(command)
        return self.verdict

    def check(self):
        asyncio.run(check_at_launch(self.handler, self.config, self.site))

    def poll(self):
        poll = Poll(node="w", iterations=(), serial=1, handler=self.handler, config=self.config, cursor=self.cursor)
        self.spawner = Spawner(self.site.run_id, poll.serial)
        result = asyncio.run(handler_for(self.handler).poll(poll, self))
        if isinstance(result, Polled):
            self.cursor = json.loads(json.dumps(result.cursor))
        return result

    def news(self, outcome="new-activity"):
        result = self.poll()
        assert getattr(result, "outcome", result) == outcome, self.logged
        return json.loads(result.payload)

    def quiet(self):
        """Whether GitHub answered and had nothing new."""
        result = self.poll()
        return result.outcome == "idle" and result.wait is None


@pytest.fixture
def in_scratch(scratch, monkeypatch):
    """Gives this process the scratch's environment and nothing else, since handlers pass theirs on."""
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "WFC_TESTS_"))]:
        monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    return scratch


@pytest.fixture
def command_watch(in_scratch):
    return lambda command, **config: Watch("command", [in_scratch.root, in_scratch.home], command=command, **config)


@pytest.fixture
def github(scratch):
    server = GitHub()
    scratch.link("gh", server.gh)
    scratch.env |= server.env
    yield server
    server.close()


@pytest.fixture
def pull(github):
    return github.pull


@pytest.fixture
def watch(github, in_scratch):
    assert os.environ["GH_CONFIG_DIR"] == str(github.config)
    return Watch("github-pr", [in_scratch.root], url=URL)
