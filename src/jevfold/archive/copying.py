"""Copy one archive into another, and check each conversation by reading it back."""

from collections.abc import Iterator, Sequence

from jevfold.archive.protocols import Entry
from jevfold.archive.store import Store
from jevfold.archive.tables import Conversation
from jevfold.errors import ArchiveError

_BATCH_BYTES = 16_000_000


def copy_conversation(listed: Conversation, source: Store, destination: Store) -> None:
    """What the destination already has stays, so an interrupted copy can be run again."""
    name = listed.name
    # Plans are read first and written last, so that none names an original that is not there.
    keys = source.plan_keys(name)
    plans = source.get_plans(name, keys)
    for batch in _batches(source.contents(name)):
        ids = [entry.id for entry in batch]
        originals = source.get(name, ids)
        if len(originals) < len(ids):
            raise ArchiveError(f"{name} was forgotten while it was copied. Copy again")
        destination.restore(listed, [(originals[entry.id], entry.stored) for entry in batch], {})
        copied = destination.get(name, ids)
        if any(id not in copied or copied[id].text != originals[id].text for id in ids):
            raise ArchiveError(f"{destination.location} does not give back the originals of {name}")
    destination.restore(listed, [], {key: plans[key] for key in keys if key in plans})
    if destination.get_plans(name, keys) != plans:
        raise ArchiveError(
            f"{destination.location} already has other plans for {name}. "
            "Forget the conversation in one of the two archives, and copy again"
        )


def _batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch, size = list[Entry](), 0
    for entry in entries:
        batch.append(entry)
        size += entry.bytes
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
