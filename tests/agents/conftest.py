import os

import pytest

from tests.support.fake_backend import Fake
from tests.support.real_agents import model as model
from tests.support.steps import Steps


@pytest.fixture
def steps(scratch, monkeypatch):
    """Takes turns in this process, which sees only the scratch's environment."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    steps = Steps(scratch, monkeypatch)
    yield steps
    steps.close()


@pytest.fixture
def fake(steps):
    return Fake(steps)
