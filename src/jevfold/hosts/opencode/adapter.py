"""Answer the plugin, which sends OpenCode's own messages before each request.

| op | Also takes | Answers |
|---|---|---|
| prepare | HISTORY, `isAutomatic` | `rows`, if the request differs; as `compact`, if it compacted |
| compact | As in the worker | In place of `rows`, `cleared`: the calls that are no longer whole |
| undo | HISTORY | `text` |

HISTORY is `messages`, `model`, its `limit` and the `reserved` tokens, all as OpenCode has them.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from jevfold.archive import own_archive
from jevfold.core.providers import provider_of
from jevfold.core.view import Part, View
from jevfold.errors import UsageError
from jevfold.hosts import worker
from jevfold.hosts.claude_code import adapter as anthropic
from jevfold.hosts.opencode import messages
from jevfold.hosts.worker import Answer, Fields
from jevfold.session import Usage
from jevfold.session.auto_recall import newest_question
from jevfold.session.triggers import is_users_turn

if TYPE_CHECKING:
    from jevfold.hosts.loop.outgoing import Outgoing
    from jevfold.hosts.loop.patches import Editable

_MOST_OUTPUT_TOKENS, _MOST_RESERVED_TOKENS = 32_000, 20_000
_WINDOW_IF_UNKNOWN = 200_000
_SHARE_OF_LIMIT = 0.95  # to come before OpenCode's own compaction, which costs a request


@lru_cache(maxsize=16)
def _outgoing_of(conversation: str) -> "Outgoing":
    from jevfold.hosts.loop.outgoing import Outgoing

    return Outgoing(own_archive(), conversation)


class _Request:
    """The worker's `Adapter` for one request: its history is the one with earlier folds applied."""

    def __init__(self, request: Fields) -> None:
        self._request = request

    @cached_property
    def places(self) -> list[int]:
        return messages.in_context(self._request["messages"])

    @cached_property
    def own(self) -> list[Fields]:
        return [self._request["messages"][at] for at in self.places]

    @cached_property
    def whole(self) -> list[dict[str, Any]]:
        return messages.read(self.own)

    @cached_property
    def outgoing(self) -> "Outgoing":
        outgoing = _outgoing_of(self._request["conversation"])
        outgoing.read(self.whole)
        return outgoing

    @cached_property
    def draft(self) -> "Editable":
        return self.outgoing.draft()

    def rows(self) -> list[dict[str, Any]]:
        return messages.rows_for(self.outgoing.messages(), self.whole, self.own)

    def history(self, request: Fields) -> View:
        from jevfold.formats.anthropic import AnthropicView

        class WithoutTags(AnthropicView):
            def extra_fields(self, edits: object) -> str:
                return ""  # the only ones are our own `place` and `part`

        return WithoutTags(self.draft.messages)

    def usage(self, request: Fields) -> Usage:
        replies = [(at, m["info"]) for at, m in enumerate(self.own) if _tokens_sent(m["info"])]
        tokens, idle = self.outgoing.size.tokens, None
        if replies:
            place, info = replies[-1]
            idle = max(
                0, time.time() - info["time"].get("completed", info["time"]["created"]) / 1000
            )
            tokens += self._surplus(place, _tokens_sent(info))
        limit = int(_limit(request["limit"], request.get("reserved")) * _SHARE_OF_LIMIT)
        return Usage(limit, tokens=tokens, idle_seconds=idle)

    def _surplus(self, place: int, reported: int) -> int:
        """What the API counted beyond our estimate, unless the history was edited after that."""
        from jevfold.hosts.loop.patches import length_of

        edited = max(map(length_of, self.outgoing.chain), default=0)
        previous = self.outgoing.previous_tokens()
        is_stale = edited and self.whole[edited - 1]["place"] >= place
        return 0 if is_stale or previous is None else max(0, reported - previous)

    def in_view(self, request: Fields) -> Iterator[Part]:
        sent = messages.read(request["view"])
        return anthropic.in_view({"view": [block for m in sent for block in m["content"]]})


def _tokens_sent(info: Fields) -> int:
    if info["role"] != "assistant" or info.get("summary"):
        return 0
    return int(info["tokens"]["input"] + sum(info["tokens"]["cache"].values()))


def _limit(limit: Fields, reserved: int | None) -> int:
    """The size at which OpenCode compacts."""
    output = min(limit.get("output") or _MOST_OUTPUT_TOKENS, _MOST_OUTPUT_TOKENS)
    if limit.get("input"):
        return int(
            limit["input"] - (min(_MOST_RESERVED_TOKENS, output) if reserved is None else reserved)
        )
    return int((limit.get("context") or _WINDOW_IF_UNKNOWN) - output)


class Operations(worker.Operations):
    def __init__(self, request: Fields, host: worker.Adapter) -> None:
        self._read = _Request(request)
        super().__init__(request, self._read)

    def op_open(self) -> Answer:
        if self.archive.contents(self.conversation):  # what its parent did since is not its own
            self.request = {**self.request, "earlier": None}
        return super().op_open()

    def op_prepare(self) -> Answer:
        read, outgoing, answer = self._read, self._read.outgoing, {}
        is_mid_turn = not is_users_turn(outgoing.parts)
        self.request = {**self.request, "trigger": "early", "isMidTurn": is_mid_turn}
        if self.request["isAutomatic"] and self._due():
            answer = self.op_compact()
        with suppress(UsageError):  # a fault in the settings must not undo the earlier folds
            if outgoing.marked and self.settings.plugin.auto_recall:
                question, others = newest_question(outgoing.parts)
                if found := self.session.suggestion(question, lambda: others, outgoing.offered):
                    outgoing.add_quote(*found)
        if outgoing.chain or len(read.places) < len(self.request["messages"]):
            answer["rows"] = [row | {"place": read.places[row["place"]]} for row in read.rows()]
            self.request = {**self.request, "requests": 1}
            self.op_tally()
        return answer

    def op_compact(self) -> Answer:
        answer, read = super().op_compact(), self._read
        if answer["outcome"] == "folded":
            patch = read.draft.patch_to(answer.pop("rows"))
            read.outgoing.add(patch._replace(tokens_left=answer["after"]))
            answer["cleared"] = messages.shortened_calls(read.rows(), read.own)
        return answer

    def op_undo(self) -> Answer:
        outgoing, usage = self._read.outgoing, self._usage()
        overhead = usage.tokens - outgoing.size.tokens
        is_bound = provider_of(self.request["model"]).binds_thinking
        if not outgoing.undo(is_bound and not self.settings.keep_thinking, usage.limit - overhead):
            return {"text": "There is no compaction to undo."}
        size = outgoing.size.tokens + overhead
        tally = self._tally.after_compaction(usage.tokens, size)
        self._save(tally if size <= usage.limit else replace(tally, tokens_left=0))
        text = f"The last compaction is undone: about {size:,} tokens are in view."
        return {"text": text + " That is too many, so it will be redone." * (size > usage.limit)}

    def _note_transcript(self) -> None:
        from jevfold.conversations.opencode import place

        self.archive.note_transcript(self.conversation, place(), self.request["project"])
