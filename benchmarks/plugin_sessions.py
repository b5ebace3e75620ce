"""What the plugin's benchmarks share: the real client in a scratch home, and a past to resume."""

import random
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jevfold

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rig.client import ClaudeCode, loopback_only
from rig.fake_api import Reply, calls, says
from rig.sessions import chat, exchange, saved

__all__ = ["ClaudeCode", "Reply", "calls", "past", "saved", "says", "scratch_client"]


@contextmanager
def scratch_client(with_plugin: bool) -> Iterator[ClaudeCode]:
    with loopback_only(), tempfile.TemporaryDirectory() as root:
        claude = ClaudeCode(Path(root))
        try:
            if with_plugin:
                claude.run("jevfold", "install")
            yield claude
        finally:
            claude.close()


def past(tokens: int) -> list[dict]:
    """An agent reads, searches and edits Python's standard library, for this many tokens."""
    library, chance = Path(sysconfig.get_path("stdlib")), random.Random(0)
    files = [path for path in sorted(library.rglob("*.py")) if "site-packages" not in path.parts]
    files = [path for path in files if path.stat().st_size > 12_000]
    messages: list[dict] = []
    while tokens > 0:
        path = chance.choice(files)
        name, lines = f"/lib/{path.relative_to(library)}", path.read_text("latin-1").split("\n")
        start = chance.randrange(len(lines) // 2)
        shown = list(enumerate(lines, 1))[start : start + chance.randrange(20, 200)]
        listing = "\n".join(f"{number}\t{line}" for number, line in shown)
        found = "\n".join(f"{number}:{line}" for number, line in shown if "self" in line)
        old = "\n".join(line for _, line in shown[5:12])
        step = [
            *exchange(calls("Read", file_path=name, offset=start + 1, limit=len(shown)), listing),
            *exchange(calls("Bash", command=f"grep -n self {name}"), found or "(no output)"),
            *exchange(calls("Edit", file_path=name, old_string=old, new_string=f"{old}\n"), "Done"),
        ]
        step = [{"role": "user", "content": f"Tidy up {name}."}, *step, chat("", "Tidied.")[1]]
        messages += step
        tokens -= jevfold.compact(step, archive=jevfold.MemoryArchive()).stats.tokens_before
    return messages
