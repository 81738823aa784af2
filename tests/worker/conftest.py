import pytest

from tests.worker.team import Team


@pytest.fixture
def team(scratch, postgres):
    team = Team(scratch, postgres)
    yield team
    team.close()
