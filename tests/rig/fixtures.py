"""Fixtures that the tests of several packages use."""

import json
import sys
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import pytest

from jevfold import Compactor, MemoryArchive, Original, PostgresArchive, SqliteArchive, cli, demo
from jevfold.core.original import id_of
from rig.client import CLIENTS, ClaudeCode, loopback_only
from rig.postgres import Postgres


class Outcome(NamedTuple):
    code: int
    out: bytes
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def jevfold(capsysbinary, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def jevfold(*arguments):
        code = cli.run([str(argument) for argument in arguments])
        out, err = capsysbinary.readouterr()
        return Outcome(code, out, err.decode())

    return jevfold


@pytest.fixture
def chat(tmp_path):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(demo.conversation()), encoding="utf-8")
    return path


@contextmanager
def real(kind, root, *arguments):
    """A real client in a scratch home. No request that it sends may break a rule of the API."""
    if sys.platform == "win32":
        pytest.skip("the scripted sessions run POSIX shell commands")
    if kind is not ClaudeCode and not (CLIENTS / "node_modules").is_dir():
        pytest.skip(f"{kind.NAME} is not installed; run `python3 scripts/run.py clients`")
    with loopback_only(), closing(kind(root, *arguments)) as client:
        yield client
    assert client.api.violations == []


@pytest.fixture
def claude(tmp_path):
    with real(ClaudeCode, tmp_path) as client:
        client.env["JEVFOLD_PYTHON"] = sys.executable
        yield client


@pytest.fixture(scope="session")
def _postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(_postgres_server):
    """A running server with no archive in it. A test that stops it must start it again."""
    _postgres_server.empty()
    return _postgres_server


@pytest.fixture(params=["file", "memory", pytest.param("postgres", marks=pytest.mark.slow)])
def archive(request, tmp_path):
    if request.param == "postgres":
        return PostgresArchive(request.getfixturevalue("postgres").url)
    return SqliteArchive(tmp_path / "a.db") if request.param == "file" else MemoryArchive()


@pytest.fixture
def on_disk(tmp_path):
    return SqliteArchive(tmp_path / "store" / "a.db")


@pytest.fixture(scope="session")
def put():
    """Store one text, and return its id."""

    def put(archive, conversation, text, source="Bash make", kind="result", first_line=1):
        archive.put(conversation, [Original(id_of(text), kind, source, text, first_line)])
        return id_of(text)

    return put


@pytest.fixture
def wait_days(monkeypatch):
    def wait_days(days):
        later = time.time() + days * 86_400
        monkeypatch.setattr(time, "time", lambda: later)

    return wait_days


@pytest.fixture
def compactions():
    return []


@pytest.fixture
def small(compactions):
    """Makes compactors on one archive. A source costs 2,200 tokens, so six pass the trigger."""

    def make(**options):
        sizes = {"window_tokens": 24_000, "trigger_tokens": 12_000}
        return Compactor(on_compaction=compactions.append, **sizes | options)

    return make
