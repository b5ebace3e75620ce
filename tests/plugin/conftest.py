import sys

import pytest
from rig.client import ClaudeCode, loopback_only


@pytest.fixture
def claude(tmp_path):
    """The real client in a scratch home. No request that it sends may break a rule of the API."""
    if sys.platform == "win32":
        pytest.skip("the scripted sessions run POSIX shell commands")
    with loopback_only():
        client = ClaudeCode(tmp_path)
        client.env["JEVFOLD_PYTHON"] = sys.executable
        yield client
        client.close()
    assert client.api.violations == []
