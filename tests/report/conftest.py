import json
from contextlib import ExitStack

import pytest


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    browsers = pytest.importorskip("rig.browser", reason="needs Selenium")
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("browser")))
        try:
            page = stack.enter_context(browsers.started(request.param, is_dark=True))
        except browsers.NotInstalledError as error:
            pytest.skip(str(error))
        patch.undo()
        yield page


@pytest.fixture
def saved(tmp_path):
    def saved(messages, name="saved.json"):
        (tmp_path / name).write_text(json.dumps(messages), encoding="utf-8")
        return tmp_path / name

    return saved
