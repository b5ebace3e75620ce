"""From the items that Codex holds to the history that jevfold folds."""

import json
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from jevfold import files
from jevfold.archive import own_archive
from jevfold.conversations.codex import place, rollouts
from jevfold.errors import JevfoldError
from jevfold.formats import codex, codex_kept
from jevfold.formats.codex_kept import Item
from jevfold.hosts.loop import Compactor
from jevfold.settings import Settings, load

RECALL_TOOL = "mcp__jevfold.recall"
# Codex's models take 272,000, and Codex compacts at 244,800. jevfold folds before that.
_WINDOW_TOKENS = 250_000
_BLANKED = "Output exceeded the available model context and was truncated"


def own_settings() -> Settings:
    """One proxy serves every project, so no project's file counts."""
    settings = load(project=None)
    window = settings.proxy.window_tokens or _WINDOW_TOKENS
    return replace(settings, proxy=replace(settings.proxy, window_tokens=window))


def unpacked(items: list[Item], thread: str) -> list[Item]:
    return codex_kept.unpacked([stand_in_for(item, thread) or item for item in items])


def with_outputs(items: list[Item], thread: str) -> list[Item]:
    """Put back the newest outputs, which Codex blanks if it thinks a request too long to compact.

    It goes by its own history, which may be far longer than the folded one.
    """
    if any(item.get("output") == _BLANKED for item in items):
        with suppress(JevfoldError, LookupError):  # the model can still repeat those calls
            *_, stored = codex.stored_histories(files.records_of(rollouts(place())[thread]))
            whole = {item.get("call_id"): item["output"] for item in stored if "output" in item}
            return [
                item | {"output": whole[item["call_id"]]}
                if item.get("output") == _BLANKED
                else item
                for item in items
            ]
    return items


def stand_in_for(item: Item, thread: str) -> Item | None:
    """If the item's compaction is undone, one with the history from before it."""
    if codex_kept.is_ours(item):
        with suppress(JevfoldError):  # the item itself will do
            for stored in own_archive().get_plans(thread, [stand_in_key(item, thread)]).values():
                return dict(json.loads(stored))
    return None


def stand_in_key(item: Item, thread: str) -> str:
    """With three fields, like those of patches, which pass it over."""
    return f"undone:0:{sha256((thread + item['encrypted_content']).encode()).hexdigest()}"


def compactor() -> Compactor:
    """One that finds the proxy's plans, for work on a rollout."""
    settings = own_settings()
    return Compactor(
        window_tokens=settings.proxy.window_tokens,
        reserve_tokens=settings.proxy.reserve_tokens,
        auto_recall=False,
        recall_name=RECALL_TOOL,
        settings=settings,
    )
