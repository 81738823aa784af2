import pytest

from tests.worker.far_team import FarTeam
from tests.worker.team import Team


@pytest.fixture
def team(scratch, postgres):
    team = Team(scratch, postgres)
    yield team
    team.close()


@pytest.fixture
def far(scratch, postgres, tmp_path_factory):
    team = FarTeam(scratch, postgres, tmp_path_factory.mktemp("shared"))
    yield team
    team.close()
