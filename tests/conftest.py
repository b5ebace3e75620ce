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


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, tmp_path, monkeypatch):
    """No test may reach the developer's own client, settings, archive or credentials."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
    monkeypatch.setenv("JEVFOLD_HOME", str(home / "jevfold"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    for name, value in NO_TRACING.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return home
