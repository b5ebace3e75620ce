"""Write a copy of a conversation as it would be without its last compaction."""

import uuid
from pathlib import Path
from typing import NamedTuple

from jevfold import files
from jevfold.archive import FullArchive
from jevfold.conversations import resume_command
from jevfold.core.units import read_history
from jevfold.errors import UsageError
from jevfold.formats.claude_code import TranscriptView, with_session
from jevfold.formats.claude_code.undo import without_last_compaction
from jevfold.hosts.claude_code.transcript_end import responses_after


class Copy(NamedTuple):
    id: str
    resume: str
    """The command that goes on in it."""
    freed: int
    """The tokens that the compaction had freed."""
    tokens: int
    last_response: str


def write_undone_copy(path: Path, conversation: str, archive: FullArchive) -> Copy:
    document, id = files.load(path), str(uuid.uuid4())
    if not isinstance(view := document.view, TranscriptView):
        raise UsageError(f"{path} is no Claude Code transcript")
    records = without_last_compaction(view.records)
    copy = path.with_name(f"{id}.jsonl")
    archive.continue_from(id, conversation)
    archive.note_transcript(id, copy, view.project)
    files.write(copy, document.render(with_session(records, id)))
    before, now = (
        sum(unit.tokens for unit in read_history(each.parts, {}).units)
        for each in (TranscriptView(records), view)
    )
    last = next(iter(responses_after(copy, "")), "")
    return Copy(id, resume_command("claude", id, view.project), before - now, before, last)
