"""Bring the index up to date with the transcripts on this machine."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from jevfold.conversations import LocalConversation
from jevfold.errors import InputError
from jevfold.search.index import SIGNS, Dated, Progress, SearchIndex

Status = Callable[[str], None]

_LINES_READ_AGAIN = 50  # so that a new result finds its call
_FEWEST_FOR_WORKERS = 20
_INDEXING = "Indexing (Ctrl-C keeps what is done)"


class _Task(NamedTuple):
    conversation: LocalConversation
    before: Progress | None

    @property
    def is_due(self) -> bool:
        now, before = self
        return not before or (before.modified, before.size) != (now.modified, now.size)


def update(conversations: Mapping[str, LocalConversation], status: Status) -> list[str]:
    """`conversations` are by id. Returns a warning for each that cannot be read."""
    index = SearchIndex()
    held, wanted = index.progress(), conversations.keys() - index.forgotten(conversations)
    if gone := held.keys() - wanted:
        status("Removing deleted conversations from the index...")
        index.remove(gone)
    tasks = [_Task(found, held.get(id)) for id, found in conversations.items() if id in wanted]
    if not (tasks := [task for task in tasks if task.is_due]):
        return []
    index.create()
    return list(filter(None, _outcomes(tasks, status)))


def _outcomes(tasks: list[_Task], status: Status) -> Iterator[str | None]:
    if len(tasks) >= _FEWEST_FOR_WORKERS:
        from jevfold.workers import Workers  # slow to import

        with Workers(progress=status) as workers:
            yield from workers.map(_index, tasks, _INDEXING)
    else:
        for done, task in enumerate(tasks):
            status(f"{_INDEXING}: {done} of {len(tasks)}")
            yield _index(task)


def _index(task: _Task) -> str | None:
    """Index what was added to a transcript, or all of it if more has changed."""
    (conversation, before), index = task, SearchIndex()
    name = conversation.id
    try:
        data, project = conversation.read(), conversation.project()
        is_added_to = before and crc32(memoryview(data)[: before.length]) == before.checksum
        start = data.rfind(b"\n", 0, before.length) + 1 if before and is_added_to else 0
        texts = _texts_from(conversation, data, start)
    except InputError as error:
        index.remove([name])
        return f"{name} is not searched: {error}"
    if not start:
        index.remove([name])
    read = Progress(conversation.modified, conversation.size, len(data), crc32(data))
    index.talk.add(name, project, [text for text in texts if _is_talk(text)], read, not start)
    index.rest.add(name, project, [text for text in texts if not _is_talk(text)], read, not start)
    if index.forgotten([name]):  # meanwhile
        index.remove([name])
    return None


def _texts_from(conversation: LocalConversation, data: bytes, start: int) -> list[Dated]:
    from jevfold.search.reading import Reading, records_in  # slow to import

    agent, earlier = conversation.agent, start
    for _ in range(_LINES_READ_AGAIN):
        earlier = max(data.rfind(b"\n", 0, earlier), 0)
    reading = Reading(agent, conversation.modified)
    with suppress(InputError):
        reading.texts_in(records_in(agent, data[earlier:start]))
    return reading.texts_in(records_in(agent, data[start:]))


def _is_talk(text: Dated) -> bool:
    return text.original.kind == "text" and text.original.source != SIGNS["host"]
