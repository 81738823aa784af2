import functools

import pytest

from tests.support.script import Play


@pytest.fixture
def play(runs, tmp_path):
    return functools.partial(Play, runs, tmp_path.resolve())
