import pytest

from rig.codex import Client
from rig.fixtures import real


@pytest.fixture
def codex(tmp_path):
    with real(Client, tmp_path) as client:
        yield client
