"""Make docs/report.png, a picture of the demo's report.

    python scripts/report_picture.py

It needs the `test` extra, with `chromium` and `chromedriver` on PATH. The committed picture was
made with the fonts Inter and JetBrains Mono installed.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from jevfold import cli
from rig.browser import started

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
WIDTH, HEIGHT = 1520, 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, started("chromium") as page:
        report = Path(folder) / "demo.html"
        if code := cli.run(["demo", "--html", str(report)]):
            sys.exit(code)
        page.open(report.as_uri(), WIDTH, HEIGHT)
        page.press("n")  # past the file's head, to where lines that stay and leave alternate
        page.driver.save_screenshot(PICTURE)
    print(f"{PICTURE}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
