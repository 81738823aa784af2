import pytest
from typer.testing import CliRunner

from wfc.cli.app import app


@pytest.fixture
def wfc(scratch, monkeypatch):
    monkeypatch.chdir(scratch.root)
    return lambda *args: CliRunner().invoke(app, args, catch_exceptions=False)
