import uuid

import pytest

from rig.http_server import proxying
from rig.sdk_agents import AGENTS
from rig.upstream import Upstream

SMALL = ("--window-tokens", "40k", "--trigger-tokens", "12k", "--set", "pace=late")


@pytest.fixture(scope="module")
def _upstream():
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture
def upstream(_upstream):
    """No request that reaches it may break a rule of its API."""
    default = _upstream.default
    for record in (_upstream.script, _upstream.requests, _upstream.seen, _upstream.violations):
        record.clear()
    yield _upstream
    _upstream.default = default
    assert _upstream.violations == []


@pytest.fixture(scope="module")
def http(_upstream, tmp_path_factory):
    """A client of a proxy that compacts after about six sources."""
    with proxying(tmp_path_factory.mktemp("proxy"), _upstream.url, *SMALL) as client:
        yield client


@pytest.fixture
def start(upstream, tmp_path):
    """Starts proxies of the test's own, all on one archive."""
    return lambda *more, **variables: proxying(tmp_path, upstream.url, *SMALL, *more, **variables)


@pytest.fixture(params=list(AGENTS))
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def agent(request, api, http, upstream):
    named = {"X-Jevfold-Conversation": uuid.uuid4().hex}
    return AGENTS[api](http.url, upstream, request.param, headers=named)
