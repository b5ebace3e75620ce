"""Past a limit, the real command refuses within a cap on memory and on processor time."""

import gzip
import lzma
import subprocess
import sys

import pytest

from jevfold.core.limits import MAX_BYTES, MAX_LINES, MAX_MESSAGES
from jevfold.formats.json_values import MAX_PUNCTUATION

resource = pytest.importorskip("resource", reason="Windows has no resource limits")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps address space")

MEMORY_CAP = 450_000_000  # less than the largest file that is allowed
SECONDS_CAP = 20
BLOCK = 10_000_000


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))


def refusal(path):
    command = [sys.executable, "-m", "jevfold", "compact", path]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, done.stdout) == (3, ""), done.stderr
    return done.stderr


def nested(levels):
    return b"[" * levels + b"]" * levels


CASES = {
    "gzip bomb": (lambda: gzip.compress(b" " * BLOCK) * 1000, "500,000,000 bytes"),
    "xz bomb": (lambda: lzma.compress(b" " * BLOCK, preset=0) * 1000, "500,000,000 bytes"),
    "empty lists": (lambda: b"[" + b"[]," * (MAX_PUNCTUATION // 2) + b"[]]", "brackets"),
    "messages": (lambda: b"[" + b'{"role":"user"},' * MAX_MESSAGES + b"{}]", "messages; the limit"),
    "lines": (lambda: b"{}\n" * (MAX_LINES + 1), "lines"),
    "garbage": (lambda: b"{\xc3\xa9\n" * MAX_LINES, "not JSON"),
    "brackets": (lambda: b"[" * BLOCK, "nested"),
    "deep message": (lambda: b'[{"role":"user","content":"","x":%b}]' % nested(200), "nested"),
    "deep record": (lambda: b'{"sessionId":"a"}\n{"x":%b}' % nested(200), "nested"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit(tmp_path, case):
    make, cause = CASES[case]
    (tmp_path / "in").write_bytes(make())
    assert cause in refusal(tmp_path / "in")


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    with (tmp_path / "in").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "500,000,000 bytes" in refusal(tmp_path / "in")
