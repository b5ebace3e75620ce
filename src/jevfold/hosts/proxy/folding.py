"""From one request of a client to the bodies that go upstream for it. All of it runs in threads."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import Any

from jevfold.core.providers import provider_of
from jevfold.errors import ArchiveError
from jevfold.hosts.loop import Compactor
from jevfold.hosts.proxy import rejections, stale_thinking
from jevfold.hosts.proxy.apis import Json, Reply, is_from_the_model
from jevfold.hosts.proxy.bodies import Body
from jevfold.hosts.proxy.clients import Client, Request
from jevfold.hosts.proxy.conversations import Conversations
from jevfold.hosts.serving.gate import Visit
from jevfold.hosts.serving.replies import facts_of
from jevfold.hosts.tally import Tally
from jevfold.recalling import TOOL_NAME

MOST_RECALL_ROUNDS = 16
_BYTES_A_TOKEN = 4


class Folding:
    def __init__(
        self,
        conversations: Conversations,
        clients: Sequence[Client],
        request: Request,
        source: Body,
        visit: Visit,
    ) -> None:
        self._all, self._request, self._source, self._visit = conversations, request, source, visit
        self.api, self._model = request.api, str(request.body.get("model", ""))
        self.is_streamed = bool(request.body.get("stream"))
        self._client = client = next((c for c in clients if c.recognises(request)), Client())
        name, self._parent = client.names(request)
        self._state = conversations.named(name := visit.scoped(name))
        self._given = self._history = self._sent = client.history(request, name)
        self._rounds: list[Json] = []
        """The messages that the model has added to the history, and our answers to them."""
        self._recall_rounds = 0
        self._stale: set[str] = set()
        self._window = min(conversations.window, self._state.windows.get(self._model, 1 << 62))
        own_tool = client.own_recall_tool(request)
        self._tool = own_tool or self._free_name()
        self._supplies_tool = bool(self._tool) and not own_tool
        self.hidden_tool: str | None = None
        """The recall tool that the last body declares and the client does not know of."""

    def own_answer(self) -> list[Json] | None:
        def compact() -> list[Any]:
            self.body(force=True)
            return self._sent

        return self._client.answer(self._request, self._state.name, compact)

    def body(self, force: bool = False) -> bytes | None:
        """None: the client's own bytes will do."""
        is_main = force or self._rounds or self._request.body.get("tools")
        # Side requests, such as for a title, share the conversation's name but not its history.
        if not (is_main or any(map(is_from_the_model, self._given))):
            return self.unfolded()
        archive, state = self._all.archive, self._state
        with state.lock:
            if self._parent and not state.has_inherited:
                if not archive.holds(state.name):
                    archive.continue_from(state.name, self._visit.scoped(self._parent))
                state.has_inherited = True
            keys = archive.plan_keys(state.name)
            restored = self._all.hidden_rounds(state.name).restored(self.api, self._given, keys)
            self._history = restored + self._rounds
            has_compacted = self._prepare(force, self._all.clock.lap(state.name))
        is_early = self.api.takes_tool_early(self._request.body)
        needs_tool = is_early or self._sent != self._given
        self.hidden_tool = self._tool if self._supplies_tool and needs_tool else None
        if self.api.signs_thinking:
            self._stale |= stale_thinking.stored(archive, state.name, keys)
            is_late = has_compacted and self.hidden_tool and not is_early
            if is_late and provider_of(self._model).binds_thinking:
                self._drop_thinking()
        return self._encoded()

    def unfolded(self) -> bytes | None:
        self._sent, self.hidden_tool = self._given, None
        return self._encoded()

    def cured(self, cause: rejections.Cause, error: str, refused: bytes) -> bytes | None:
        """A body that the API may take in place of the one it refused, if there is another."""
        before = stale_thinking.without(self._stale, self._sent)
        if cause == "too long":
            stated = rejections.window_in(error)
            if stated:
                self._state.windows[self._model] = stated
            self._window = min(self._window, stated or max(len(refused) // _BYTES_A_TOKEN, 1000))
            self.body(force=True)
        else:
            self._drop_thinking()
        is_changed = stale_thinking.without(self._stale, self._sent) != before
        return self._encoded() if is_changed else None

    def note_usage(self, reply: Reply) -> None:
        if type(reply.input_tokens) is int:
            self._state.reported = len(self._history), reply.input_tokens

    def count_requests(self) -> None:
        """For `jevfold doctor`. A tenant's conversations have no tally."""
        name, (_, tokens) = self._state.name, self._state.reported
        with self._state.lock:
            if (tally := Tally.of(name)).folded and self._sent != self._history:
                room = self._window - (tokens or tally.tokens_left)
                tally.after_requests(self._recall_rounds or 1, room).save(name)

    def after_round(self, reply: Reply) -> bytes:
        """Answer its hidden calls. Returns the next round's body, or no bytes if it is the last."""
        calls, state = reply.hidden_calls(), self._state
        if reply.is_cut_short:  # a call may be incomplete, and must not enter the history
            return b""
        with state.lock:
            if calls:  # recall goes by the last request, which may have been another by this name
                self._prepare(force=False, idle_seconds=None)
            results = [self._compactor.answer(call, state.name) for call in calls]
            self._visit.note({"recalls": len(calls)})
            self._rounds += reply.messages() + self.api.result_messages(list(filter(None, results)))
            self._recall_rounds += 1
            if calls and not reply.has_client_calls and self._recall_rounds <= MOST_RECALL_ROUNDS:
                return self.body() or b""
            self._all.hidden_rounds(state.name).keep(
                self.api, self._given, self._rounds, self._tool
            )
        return b""

    @property
    def _compactor(self) -> Compactor:
        return self._all.compactor(self._tool, self._window)

    def _free_name(self) -> str:
        """Empty if the user has said that the model can have no tool."""
        name = TOOL_NAME if (own := self._all.settings.recall_tool) is None else own
        taken = {tool for tool, _ in self.api.tools_of(self._request.body)}
        return f"jevfold_{name}" if name and name in taken else name

    def _prepare(self, force: bool, idle_seconds: float | None) -> bool:
        """Returns whether it compacted."""
        name, (length, tokens) = self._state.name, self._state.reported
        # The count is of use only if it is of the request that the newest reply answered.
        since = self._history[length:]
        is_current = any(takewhile(is_from_the_model, since)) and not any(
            map(is_from_the_model, dropwhile(is_from_the_model, since))
        )
        self._sent = self._compactor.prepare(
            self._history,
            name,
            force=force,
            reported_tokens=tokens if is_current else None,
            model=self._model,
            idle_seconds=idle_seconds,
            cache_seconds=self.api.cache_seconds(self._request.body),
        )
        if made := self._all.compactions.pop(name, None):
            self._visit.note(facts_of(made.stats))
            if not self._visit.tenant:
                sizes = made.stats.tokens_before, made.stats.tokens_after
                Tally.of(name).after_compaction(*sizes).save(name)
            self._client.compacted(name, made)
        return made is not None

    def _drop_thinking(self) -> None:
        if seals := stale_thinking.seals_in(self._sent) - self._stale:
            self._stale |= seals
            self._visit.note({"stale_thinking": len(seals)})
            with suppress(ArchiveError):  # this request can go on without it
                stale_thinking.store(self._all.archive, self._state.name, seals)

    def _encoded(self) -> bytes | None:
        body, key = self._request.body, self.api.history_key
        changes: Json = {key: stale_thinking.without(self._stale, self._sent)}
        is_last = self._recall_rounds >= MOST_RECALL_ROUNDS
        # A client that demands a call must get one, so the model is left with the client's tools.
        if self.hidden_tool and not (is_last and self.api.demands_call(body)):
            changes["tools"] = [
                *(body.get("tools") or ()),
                self._compactor.recall_tool(self.api.name),
            ]
            if is_last:
                changes["tool_choice"] = self.api.no_tool
        elif changes[key] == body[key]:
            return None
        return self._source.changed(changes)
