"""Claude Code transcripts: a tree of records, of which one branch is the conversation."""

from jevfold.formats.claude_code.records import is_transcript, session_of, with_session
from jevfold.formats.claude_code.view import TranscriptView

__all__ = ["TranscriptView", "is_transcript", "session_of", "with_session"]
