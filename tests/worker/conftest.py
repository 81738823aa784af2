import pytest

from tests.worker.team import Team


@pytest.fixture
def team(sandbox, postgres):
    team = Team(sandbox, postgres)
    yield team
    team.close()
