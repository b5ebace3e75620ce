"""How the files beside this one were made. Once format 1 is released, never run it again.

PYTHONPATH=tests python tests/archive/format1/make.py
"""

import json
from pathlib import Path

from jevfold import SqliteArchive
from jevfold.core.options import Options
from jevfold.core.ranking import Ranking, Span
from jevfold.session import engine
from promises.formats import FORMATS
from promises.reading import reachable
from rig.messages import assistant, code, image, numbered, reads, step, user
from rig.transcripts import SESSION

HERE = Path(__file__).parent
TRANSCRIPT = FORMATS["claude-code"]
PAUSE = [assistant("Shall I go on?"), user("Yes.")] * 4
EARLY = [user("Fix the totals."), *reads(3, "early", 20)]
LATE = [
    *step("Bash", "Exit code 1", failed=True, command="make old"),
    *reads(2, "middle", 20),
    *step("Read", numbered(code("shown", 60), first=40), file_path="src/fee.py"),
    *step("Write", "Created.", file_path="src/new.py", content=code("shown_written", 40)),
    *step("Sync", [image(), *user(code("shown_sync", 9))["content"]], rows=[{"n": 1}] * 30),
    *step("Bash", "shown " + "日本語 \ud83d\0 " * 400 + "\r\nend", command="cat raw"),
    *PAUSE,
]


class FirstRowsOfShown:
    """Its choice leaves one marker of every form."""

    name = "first rows"

    def rank(self, history, room):
        pieces = (n for n, piece in enumerate(history.pieces) if "shown" in piece.text)
        spans = [Span(start, start + 2, "") for start in (history.rows_of(n).start for n in pieces)]
        return Ranking(spans, {}, self.name, cutoff=len(spans))


if __name__ == "__main__":
    (HERE / "archive.sqlite3").unlink(missing_ok=True)
    archive, records = SqliteArchive(HERE / "archive.sqlite3"), []
    for messages, options in ((EARLY, Options(70)), (LATE, Options())):
        view = TRANSCRIPT.view(TRANSCRIPT.extended(records, messages))
        plan = engine.plan(view, options, archive, SESSION, FirstRowsOfShown())
        records = engine.commit(view, plan, archive, SESSION)
    archive.index(SESSION)
    held = reachable(TRANSCRIPT.view(records).parts, archive, SESSION)
    texts = {id: held[id].text for id in sorted(held)}
    (HERE / "originals.json").write_text(json.dumps(texts, indent=0) + "\n")
    (HERE / "transcript.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
