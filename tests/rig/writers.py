"""Processes that write to an archive, and say what it has confirmed."""

import subprocess
import sys

BATCH = 20
WRITER = f"""
import sys
from jevfold import Original
from jevfold.archive import store_at
from jevfold.core.original import id_of

archive, name, rounds = store_at(sys.argv[1]), sys.argv[2], int(sys.argv[3])
for round in range(rounds):
    texts = [f"{{name}} {{round}} {{n}} " * 500 for n in range({BATCH})]
    archive.put(name, [Original(id_of(text), "result", "Bash", text) for text in texts])
    archive.put("shared", [Original(id_of("same"), "result", "Bash", "same")])
    print(*map(id_of, texts), flush=True)
    assert archive.search(name, name, 1)
    archive.continue_from(name + " fork", name)
    archive.forget(name + " fork")
"""


def start_writer(archive, name, rounds, prelude=""):
    command = [
        sys.executable,
        "-c",
        prelude + WRITER,
        str(getattr(archive, "path", archive)),
        name,
        str(rounds),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_holds(archive, name, confirmed):
    assert archive.get(name, confirmed).keys() == set(confirmed)
    assert len(archive.contents(name)) % BATCH == 0
    archive.check()
