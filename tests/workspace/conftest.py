import os

import pytest

from tests.workspace.project import Project


@pytest.fixture
def project(scratch, monkeypatch):
    """wfc runs in this process, with the scratch's PATH and home."""
    made = Project(scratch)
    for name in ("PATH", "HOME", "SHELL", "WFC_DB", "WFC_TRUST"):
        monkeypatch.setenv(name, scratch.env[name])
    monkeypatch.chdir(made.top)
    monkeypatch.setitem(os.environ, "CALLS", scratch.env["CALLS"])
    yield made
    made.close()
