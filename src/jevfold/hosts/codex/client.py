"""What the proxy does for Codex alone: name its threads, and answer its requests for a summary."""

from collections.abc import Callable
from typing import Any

from jevfold.api import Compaction
from jevfold.archive import MemoryArchive
from jevfold.formats import codex_kept
from jevfold.hosts.codex import notices
from jevfold.hosts.codex.history import RECALL_TOOL, unpacked, with_outputs
from jevfold.hosts.loop import Compactor
from jevfold.hosts.proxy import events
from jevfold.hosts.proxy.apis import Json
from jevfold.hosts.proxy.clients import Client, Names, Request
from jevfold.settings import Settings

THREAD_HEADER = "thread-id"
_TRIGGER = "compaction_trigger"


class Codex(Client):
    def __init__(self, api_summarises: bool, folds: bool = True) -> None:
        """Where it never `folds`, or folding fails, the API gets Codex's request for a summary."""
        self._api_summarises, self._folds = api_summarises, folds
        self._asked: dict[str, str] = {}
        """By thread, the trigger of the compaction that Codex is waiting for."""

    def names(self, request: Request) -> Names:
        """With no digest of the credentials: they are all one user's, and a sign-in renews them."""
        headers = request.headers
        if THREAD_HEADER not in headers:
            return super().names(request)
        forked_from = _metadata(request).get("forked_from_thread_id")
        return Names(headers[THREAD_HEADER], forked_from or headers.get("x-codex-parent-thread-id"))

    def own_recall_tool(self, request: Request) -> str:
        return RECALL_TOOL

    def history(self, request: Request, conversation: str) -> list[Any]:
        """The trigger stays, so that the API writes its own summary if folding fails."""
        items = unpacked(request.body["input"], conversation)
        return with_outputs(items, conversation) if self._is_ours_to_answer(request) else items

    def answer(
        self, request: Request, conversation: str, compact: Callable[[], list[Any]]
    ) -> list[Json] | None:
        if not self._is_ours_to_answer(request):
            return None
        self._asked[conversation] = _metadata(request).get("compaction", {}).get("trigger", "auto")
        try:
            sent = compact() if self._folds else self._last_resort(request, conversation)
        except Exception:
            if self._api_summarises:
                raise
            sent = self._last_resort(request, conversation)
        finally:
            untold = self._asked.pop(conversation, None)
        if untold:
            notices.leave(conversation, untold, "skipped", "Nothing is worth folding.")
        kept = [item for item in sent if not _is_trigger(item)]
        response = {"id": "resp_jevfold"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": codex_kept.packed(kept)},
            {"type": "response.completed", "response": response},
        ]

    def compacted(self, conversation: str, compaction: Compaction) -> None:
        stats = compaction.stats
        line = f"{stats.tokens_before:,} → {stats.tokens_after:,} tokens; {stats.what_left()}"
        notices.leave(conversation, self._asked.pop(conversation, "auto"), "folded", line)

    def _is_ours_to_answer(self, request: Request) -> bool:
        is_asked = any(map(_is_trigger, request.body["input"][-1:]))
        return is_asked and (self._folds or not self._api_summarises)

    def _last_resort(self, request: Request, conversation: str) -> list[Any]:
        """With neither settings nor archive. Like a summary, it leaves the rest in the rollout."""
        compactor = Compactor(settings=Settings(), archive=MemoryArchive(), recall_name="")
        sent = compactor.prepare(self.history(request, conversation), conversation, force=True)
        line = "Folded without the archive, so what left cannot be recalled; run `jevfold doctor`."
        notices.leave(conversation, self._asked.pop(conversation, "auto"), "folded", line)
        return sent


def _is_trigger(item: Json) -> bool:
    return item.get("type") == _TRIGGER


def _metadata(request: Request) -> Json:
    return events.object_in(request.headers.get("x-codex-turn-metadata", "").encode()) or {}
