"""What only a real process shows: pipes, terminals and imports."""

import json
import os
import subprocess
import sys

import pytest

from jevfold import MemoryArchive, compact, demo
from jevfold.cli import Exit
from jevfold.cli.commands import COMMANDS

JEVFOLD = (sys.executable, "-m", "jevfold")


def test_stdin_to_stdout_is_utf8_whatever_the_locale():
    messages = [{"role": "user", "content": "日本語"}]
    done = subprocess.run(
        [*JEVFOLD, "compact", "-"],
        input=json.dumps(messages, ensure_ascii=False).encode(),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (done.returncode, json.loads(done.stdout)) == (Exit.OK, messages)


@pytest.mark.skipif(os.name != "posix", reason="POSIX descriptors")
def test_a_closed_stdin_is_an_empty_one():
    done = subprocess.run(
        [*JEVFOLD, "compact", "-"], preexec_fn=lambda: os.close(0), capture_output=True
    )
    assert done.stderr == b"jevfold: stdin: it is empty\n"


@pytest.mark.skipif(os.name != "posix", reason="POSIX pipes")
def test_a_reader_that_leaves_early_causes_no_traceback(chat):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*JEVFOLD, "compact", chat], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", Exit.BROKEN_PIPE)


@pytest.mark.parametrize("arguments", [["--help"], ["recall", "words"], ["archive"]])
def test_light_commands_load_no_numpy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "jevfold", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True).stderr
    assert "jevfold.cli" in imports and "numpy" not in imports


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_progress_and_colour_unless_refused(no_color, coloured):
    pty = pytest.importorskip("pty", reason="POSIX terminals")
    ours, theirs = pty.openpty()
    env = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([*JEVFOLD, "recall", "0000000000"], stderr=theirs, env=env)
    shown = b""
    while b"\n" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"Searching" in shown, b"\x1b[" in shown) == (True, coloured)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(jevfold, capsysbinary, name):
    with pytest.raises(SystemExit):
        jevfold(name, "--help")
    assert f"usage: jevfold {name}".encode() in capsysbinary.readouterr().out


def test_the_demo_recalls_what_it_folded_and_leaves_nothing(jevfold, scratch_home, tmp_path):
    report = jevfold("demo", "--json").json()
    assert report["tokens_after"] < report["tokens_before"] / 2
    (line,) = (line for line in report["recall"]["text"].split("\n") if "expires" in line)
    assert line in json.dumps(demo.conversation())
    assert line not in json.dumps(compact(demo.conversation(), archive=MemoryArchive()).messages)
    shown = jevfold("demo").out.decode()
    assert demo.RULE in shown and line in shown and "[jevfold " in shown
    assert [*scratch_home.iterdir(), *tmp_path.iterdir()] == []
