"""Whatever goes wrong, no output of `compact` names an original that is not in the archive."""

import json
import os
import random
import subprocess
import sys
import time

import pytest

import jevfold
from jevfold import ArchiveError, SqliteArchive
from jevfold.formats.recognition import view_of
from promises.reading import reachable
from rig.messages import reads, user

pytestmark = pytest.mark.slow

AGENT = """
import json, sys, jevfold
path, name, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
history = [{"role": "user", "content": "Go."}]
for round in range(rounds):
    for n in range(12):
        id, author = f"{round}_{n}", name if n else "everybody"
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}}
        result = {"type": "tool_result", "tool_use_id": id, "content": f"{author} {id}\\n" * 400}
        history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    history = jevfold.compact(history, 2000, conversation=name, archive=path).messages
    print(json.dumps(history), flush=True)
"""


def start_agents(archive, rounds, prelude="", count=8):
    command = [sys.executable, "-c", prelude + AGENT, str(archive.path)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    names = (f"agent{n}" for n in range(count))
    return {name: subprocess.Popen([*command, name, str(rounds)], **pipes) for name in names}


def assert_recallable(archive, name, printed):
    """Returns how many whole outputs there were."""
    outputs = printed.split("\n")[:-1]
    for output in outputs:
        assert reachable(view_of(json.loads(output)).parts, archive, name)
    return len(outputs)


@pytest.mark.slow
def test_eight_processes_compact_into_one_new_archive(on_disk):
    for name, agent in start_agents(on_disk, 3).items():
        printed, errors = agent.communicate()
        assert (assert_recallable(on_disk, name, printed), errors) == (3, "")
    on_disk.check()


@pytest.mark.slow
def test_eight_processes_are_killed_at_random_moments(on_disk):
    chance, agents = random.Random(0), start_agents(on_disk, 10_000)
    printed = {name: agent.stdout.readline() for name, agent in agents.items()}
    for agent in agents.values():
        time.sleep(chance.random() * 0.1)
        agent.kill()
    for name, agent in agents.items():
        with agent:
            assert assert_recallable(on_disk, name, printed[name] + agent.stdout.read())
    on_disk.check()


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="fills the disk with a POSIX limit on file size")
def test_eight_processes_fill_the_disk(on_disk):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600_000,) * 2)"
    ends = {name: agent.communicate() for name, agent in start_agents(on_disk, 99, limit).items()}
    assert all("ArchiveError" in errors.splitlines()[-1] for _, errors in ends.values())
    assert sum(assert_recallable(on_disk, name, printed) for name, (printed, _) in ends.items())
    on_disk.check()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda stored: stored[:18] + b"\x03" + stored[19:], "read-only"),
        (lambda stored: stored[: len(stored) // 2], "damaged"),
        (lambda stored: bytes(100) + stored[100:], "damaged"),
        (lambda stored: stored.replace(b"_part50 =", b"_part05 ="), "damaged"),
    ],
)
def test_a_read_only_or_damaged_archive_stops_a_compaction_and_is_left_alone(
    on_disk, harm, message
):
    first = jevfold.compact([user("Go."), *reads(3)], 2000, archive=on_disk)
    on_disk.path.write_bytes(harmed := harm(on_disk.path.read_bytes()))
    more = first.messages + reads(3, "more")
    with pytest.raises(ArchiveError, match=message):
        jevfold.compact(more, 2000, None, first.conversation, SqliteArchive(on_disk.path))
    assert on_disk.path.read_bytes() == harmed
