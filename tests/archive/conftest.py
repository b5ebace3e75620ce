import time

import pytest

from jevfold import MemoryArchive, Original, SqliteArchive
from jevfold.core.original import id_of


@pytest.fixture(params=["file", "memory"])
def archive(request, tmp_path):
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
