import pytest

from jevfold.settings.loading import user_file


@pytest.fixture(autouse=True)
def project_file(tmp_path, monkeypatch):
    """Every test runs in a folder of an empty repository."""
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return tmp_path / ".jevfold.toml"


@pytest.fixture
def own_file():
    user_file().parent.mkdir(parents=True)
    return user_file()
