"""`jevfold compact --confirm`, as a real process."""

import json
import os
import subprocess
import sys

import pytest

from jevfold.cli import Exit
from rig.stories import story

pytestmark = pytest.mark.slow

COMPACT = (sys.executable, "-m", "jevfold", "compact", "--confirm")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix_only = pytest.mark.skipif(os.name != "posix", reason="POSIX terminals")


def read_question(process):
    shown = b""
    while not shown.endswith(b"[y/N] "):
        shown += (more := os.read(process.stderr.fileno(), 65536))
        assert more, shown
    return shown.replace(b"\r\n", b"\n")


def test_a_yes_applies_the_plan_that_was_shown_though_the_file_changed(jevfold, chat):
    preview, expected = jevfold("preview", chat).out, jevfold("compact", chat).out
    with subprocess.Popen([*COMPACT, chat], stdin=subprocess.PIPE, **PIPES) as process:
        shown = read_question(process)
        chat.write_text(json.dumps(story()))
        out, err = process.communicate(b"y\n")
    assert shown.split(b"\n")[:-1] == preview.split(b"\n")[:-2]
    assert (process.returncode, out) == (Exit.OK, expected)
    assert b"changed meanwhile" in err


@pytest.mark.parametrize("answer", [b"n\n", b"\n", b"", b"yesterday\n"])
def test_anything_else_writes_nothing(chat, scratch_home, tmp_path, answer):
    done = subprocess.run([*COMPACT, chat, "-o", tmp_path / "out.json"], input=answer, **PIPES)
    assert (done.returncode, done.stdout) == (Exit.FAILED, b"")
    assert [*scratch_home.iterdir(), *tmp_path.iterdir()] == [chat]


def test_a_no_leaves_an_existing_archive_as_it_was(jevfold, chat, scratch_home, tmp_path):
    jevfold("compact", chat, "-o", "once.json")
    (archive,) = (scratch_home / "jevfold").glob("*.sqlite3")
    before = archive.read_bytes()
    done = subprocess.run([*COMPACT, tmp_path / "once.json", "-t", "5k"], input=b"n\n", **PIPES)
    assert done.returncode == Exit.FAILED and archive.read_bytes() == before


@posix_only
@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_with_the_conversation_on_stdin_the_terminal_is_asked(jevfold, chat, source):
    import fcntl
    import termios

    ours, theirs = os.openpty()
    with subprocess.Popen(
        [*COMPACT, source],
        stdin=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0),
        pass_fds=[theirs],
        **PIPES,
    ) as process:
        process.stdin.write(chat.read_bytes())
        process.stdin.close()
        read_question(process)
        os.write(ours, b"Y\n")
        out = process.stdout.read()
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, out) == (Exit.OK, jevfold("compact", chat).out)


@posix_only
def test_with_the_conversation_on_stdin_and_no_terminal_it_refuses(chat, scratch_home):
    done = subprocess.run([*COMPACT, "-"], input=chat.read_bytes(), start_new_session=True, **PIPES)
    assert (done.returncode, done.stdout) == (Exit.USAGE, b"")
    assert b"needs a terminal" in done.stderr and not any(scratch_home.iterdir())
