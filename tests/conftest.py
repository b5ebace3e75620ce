from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from rig.offline import NO_TRACING

pytest_plugins = ["rig.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_SLOW_FIXTURES = {"browser", "claude", "codex", "http", "opencode", "pi", "postgres"}
_OTHER_PLACES = ["CODEX_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "OPENCODE_DB"]
_OTHER_PLACES += ["OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]
_QUICK_VARIANTS = ("[local-anthropic]", "[anthropic]", "[local]")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Mark what starts a client, a server or a browser, and all but one variant of a property."""
    for item in items:
        is_variant = hasattr(item.obj, "hypothesis") and not item.name.endswith(_QUICK_VARIANTS)
        if _SLOW_FIXTURES & set(item.fixturenames) or ("[" in item.name and is_variant):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, tmp_path, monkeypatch):
    """No test may reach the developer's own client, settings, archive or credentials."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
    for name in _OTHER_PLACES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("JEVFOLD_HOME", str(home / "jevfold"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    for name, value in NO_TRACING.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture(autouse=True)
def same_call_ids(monkeypatch):
    """Ids cost tokens, so a plan would otherwise depend on which tests ran before."""
    monkeypatch.setattr("rig.messages._ids", count(5000))
