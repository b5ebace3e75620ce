"""Every example runs: those under examples/, and each Python block of the README and the docs."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from rig.client import PATIENCE, ClaudeCode, loopback_only
from rig.fake_openai_api import FakeOpenAi
from rig.offline import NO_TRACING
from rig.sessions import chat, saved

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```(?:python|py)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
EXAMPLES = [path for path in sorted(ROOT.glob("examples/*.py")) if path.name != "scripted.py"]

# What a page may take for granted, besides session.jsonl and a model behind each API's address.
GIVEN = """
import jevfold, jevfold.demo
messages, conversation = jevfold.demo.conversation(), "example"
text = "export function refreshToken() {}  // expired\\n" * 412
jevfold.SqliteArchive().put(conversation, [jevfold.Original("k3f9x2a1qd", "result", "Read", text)])
"""


@pytest.fixture
def python(tmp_path):
    """Runs a program in a scratch home, with dummy keys and no network but loopback."""
    if sys.platform == "win32":
        pytest.skip("the scratch environment is a POSIX one")
    with loopback_only():
        scratch, openai = ClaudeCode(tmp_path), FakeOpenAi()
        session = saved(scratch, chat("Hello."))
        next(scratch.config.glob(f"projects/*/{session}.jsonl")).rename(
            scratch.project / "session.jsonl"
        )

        def run(*arguments):
            done = subprocess.run(
                [sys.executable, "-B", *arguments],
                env=scratch.env | NO_TRACING | {"OPENAI_BASE_URL": openai.url},
                cwd=scratch.project,
                capture_output=True,
                encoding="utf-8",
                timeout=PATIENCE,
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        yield run
        scratch.close()
        openai.shutdown()
        openai.server_close()
    assert scratch.api.violations + openai.violations == []


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_compacts_and_recalls(python, example):
    output = python(str(example))
    assert output.startswith("Compacted")
    assert output.endswith("From the archive: order 1150 was taken by host web2.\n")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_python_runs_from_top_to_bottom(python, page):
    text, program = page.read_text(encoding="utf-8"), [GIVEN]
    for block in BLOCK.finditer(text):
        code = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        program.append(f"exec(compile({code!r}, {str(page)!r}, 'exec'))")
    python("-c", "\n".join(program))
