import pytest

from tests.simulation.stage import Stage


@pytest.fixture
def stage():
    stage = Stage()
    yield stage
    stage.world.close()
