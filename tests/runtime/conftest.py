import functools

import pytest

from tests.support.script import Play


@pytest.fixture
def play(runs, tmp_path):
    return functools.partial(Play, runs, tmp_path.resolve())


@pytest.fixture
def wfc_play(play):
    """For a `.wfc` recipe."""
    return functools.partial(play, dialect="wfc")
