import os

import pytest

from jevfold import MemoryArchive, cli, compact
from rig.judge_server import ModelServer


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every test has it, so that the default endpoint is on loopback and no real key is set."""
    server = ModelServer()
    for name in [name for name in os.environ if name.startswith("TYPESAFE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
    monkeypatch.chdir(tmp_path)
    yield server
    server.close()


@pytest.fixture
def jev(server):
    def jev(messages, target=None, **settings):
        settings = {"jev": {"base_url": server.url, "retries": 0} | settings}
        return compact(messages, target, archive=MemoryArchive(), judge="jev", settings=settings)

    return jev


@pytest.fixture
def command(capsys):
    def command(*arguments):
        code = cli.run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return command
