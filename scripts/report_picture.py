"""Make docs/report.png, a picture of the demo's report.

    python scripts/report_picture.py

It needs the `test` extra and `chromium` on PATH. The committed picture was made with the fonts
Inter and JetBrains Mono installed.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from jevfold import cli

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
WIDTH, HEIGHT = 1520, 860
PASSAGES_ON = 2  # past the file's head, to where kept and folded lines alternate


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        report = Path(folder) / "demo.html"
        if code := cli.run(["demo", "--html", str(report)]):
            sys.exit(code)
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(report.as_uri())
        for _ in range(PASSAGES_ON):
            page.keyboard.press("n")
        explorer = page.locator("#explorer").bounding_box()
        bottom = explorer["y"] + explorer["height"] + 12
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)
    print(f"{PICTURE}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
