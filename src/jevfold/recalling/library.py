"""The library's `recall`. It is apart from `compact`, which loads numpy."""

import os

from jevfold.archive import Archive, open_archive
from jevfold.recalling import recall as recall_from


def recall(
    query: str,
    conversation: str,
    lines: str | None = None,
    archive: Archive | str | os.PathLike[str] | None = None,
) -> str:
    """For an id, the exact original or its `lines` ("10-40"). For words, the best hits."""
    return recall_from(open_archive(archive), conversation, query, lines)
