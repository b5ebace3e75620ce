import json
import shutil

import pytest


# Playwright holds an event loop while it runs, which would break later tests that start their own.
@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def saved(tmp_path):
    def saved(messages, name="saved.json"):
        (tmp_path / name).write_text(json.dumps(messages), encoding="utf-8")
        return tmp_path / name

    return saved
