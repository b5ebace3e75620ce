import zlib

import pytest

from jevfold.judges.choice import judge_for
from jevfold.settings import Settings, override
from promises.judges import HostileJudge
from rig.judge_server import ModelServer, nouls


@pytest.fixture(scope="session")
def model_server():
    """Its verdicts are arbitrary, and the same for the same question."""
    server = ModelServer()
    server.respond = nouls(lambda key: zlib.crc32(key.encode()) % 100 / 120)
    yield server
    server.close()


@pytest.fixture
def judge(request, model_server):
    model_server.seen.clear()
    if request.param == "hostile":
        return HostileJudge()
    settings = override(Settings(), {"jev.base_url": model_server.url, "jev.retries": 0})
    return judge_for(settings, request.param, environ={})
