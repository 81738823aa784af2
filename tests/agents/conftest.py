import os

import pytest

from tests.support.real_agents import model as model
from tests.support.steps import Steps


@pytest.fixture
def steps(sandbox, monkeypatch):
    """Takes turns in this process, which sees only the sandbox's environment."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    steps = Steps(sandbox, monkeypatch)
    yield steps
    steps.close()
