import pytest

from jevfold.hosts.installing import AGENTS
from rig.fixtures import real
from rig.shared_scenario import driver, play


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_the_whole_scenario_holds(name, tmp_path):
    with real(driver(name), tmp_path) as agent:
        assert [check for check, held in play(agent).items() if not held] == []
