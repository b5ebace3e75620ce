import pytest

import jevfold
from loops.offline import NO_TRACING


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    for name, value in NO_TRACING.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compactions():
    return []


@pytest.fixture
def small(compactions):
    """Makes compactors on one archive. A source costs 2,200 tokens, so six pass the trigger."""

    def make(**options):
        sizes = {"window_tokens": 24_000, "trigger_tokens": 12_000}
        return jevfold.Compactor(on_compaction=compactions.append, **sizes | options)

    return make
