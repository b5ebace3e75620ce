"""The object that an agent loop holds."""

import asyncio
import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jevfold.api import Compaction, compact
from jevfold.archive import (
    Archive,
    MemoryArchive,
    PlanStore,
    Store,
    checked_name,
    open_archive,
    own_archive,
)
from jevfold.core.ranking import Judge
from jevfold.errors import InputError, UsageError
from jevfold.hosts.loop.calls import IMAGE_TYPES, Api, read_call, recall_declaration, result_for
from jevfold.hosts.loop.quoting import patch_for, suggestion_for
from jevfold.hosts.loop.request import Request, Size
from jevfold.judges.choice import judge_for
from jevfold.recalling import TOOL_NAME, recall_media, recall_page
from jevfold.session import guard
from jevfold.session.triggers import DEFAULT_WINDOW_TOKENS, Triggers, check_size, is_users_turn
from jevfold.settings import Settings, settings_for

_CONVERSATIONS_IN_MEMORY = 64
_log = logging.getLogger("jevfold")


@dataclass
class _Conversation:
    name: str
    request: Request
    lock: threading.Lock = field(default_factory=threading.Lock)
    last_sent: Size | None = None
    surplus: int = 0
    """How many tokens the API counted beyond our estimate."""


class Compactor:
    """Turns a growing history into requests whose prefix changes only at rare compactions.

    One object serves any number of conversations and threads. The arguments from `target_tokens`
    on are those of `jevfold.compact`.
    """

    def __init__(
        self,
        *,
        window_tokens: int | None = None,
        trigger_tokens: int | None = None,
        reserve_tokens: int | None = None,
        auto_recall: bool = True,
        recall_name: str = TOOL_NAME,
        workspace: str | os.PathLike[str] | None = None,
        on_compaction: Callable[[Compaction], object] | None = None,
        target_tokens: int | None = None,
        ceiling_tokens: int | None = None,
        focus: str | None = None,
        keep: Sequence[str | int] | None = None,
        keep_thinking: bool | None = None,
        judge: str | Judge | None = None,
        profile: str | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
        archive: Archive | str | os.PathLike[str] | None = None,
    ) -> None:
        self._settings = settings_for(
            settings,
            target_tokens=target_tokens,
            ceiling_tokens=ceiling_tokens,
            focus=focus,
            keep=keep,
            keep_thinking=keep_thinking,
            judge=judge if isinstance(judge, str) else None,
            profile=profile,
        )
        self._own_judge = None if isinstance(judge, str) else judge
        judge_for(self._settings, self._own_judge)  # a mistake shows now, not hours into a loop
        sizes = (self._settings.target_tokens, self._settings.ceiling_tokens)
        self._ceiling = min(filter(None, sizes), default=None)
        self._window, self._trigger, self._reserve = window_tokens, trigger_tokens, reserve_tokens
        self._triggers(None)
        self.archive = own_archive(self._settings) if archive is None else open_archive(archive)
        self.recall_name = recall_name
        self._plans: PlanStore = (
            self.archive if isinstance(self.archive, PlanStore) else MemoryArchive()
        )
        self._auto_recall, self._on_compaction = auto_recall, on_compaction
        self._workspace = None if workspace is None else Path(workspace).expanduser().absolute()
        self._conversations: OrderedDict[str, _Conversation] = OrderedDict()
        self._lock = threading.Lock()

    def prepare(
        self,
        history: Sequence[Any],
        conversation: str,
        *,
        force: bool = False,
        reported_tokens: int | None = None,
        model_window_tokens: int | None = None,
    ) -> list[Any]:
        """The messages to send for this whole history, which is left as it is.

        `force` compacts now, as after the API has found a request too long. `reported_tokens` is
        the API's count of the previous request, cached tokens included. `model_window_tokens`
        lowers the default window, for a host that knows its model's.
        """
        if not isinstance(history, list | tuple):
            raise InputError(f"the history must be a list, not {type(history).__name__}")
        check_size("reported_tokens", reported_tokens, 0)
        check_size("model_window_tokens", model_window_tokens, 0)
        triggers, state = self._triggers(model_window_tokens), self._state_of(conversation)
        request, compaction = state.request, None
        with state.lock:
            request.read(history)
            last, tokens = state.last_sent, request.size.tokens
            if reported_tokens and last and last.length < len(history) and request.continues(last):
                state.surplus = max(0, reported_tokens - last.tokens)
            at_users_turn = is_users_turn(request.parts)
            if force or triggers.is_due(tokens, request.tokens_left, state.surplus, at_users_turn):
                ceiling = self._ceiling or triggers.ceiling(request.fixed_tokens(), state.surplus)
                compaction = self._compact(state, ceiling)
            if self._auto_recall and request.has_folds:
                self._quote(state)
            state.last_sent, messages = request.size, request.messages()
        if compaction:
            self._report(replace(compaction, messages=messages), at_users_turn)
        return messages

    async def aprepare(
        self, history: Sequence[Any], conversation: str, **options: Any
    ) -> list[Any]:
        """`prepare`, in a thread, so that the event loop never waits for it."""
        return await asyncio.to_thread(self.prepare, history, conversation, **options)

    def recall_tool(self, api: Api) -> dict[str, Any]:
        """Declare it from the first request on: a change of tools rewrites the whole cache."""
        return recall_declaration(api, self.recall_name)

    def answer(self, call: Any, conversation: str) -> dict[str, Any] | None:
        """The result for a call of the recall tool or a refused call. None: run it yourself."""
        checked_name(conversation)
        asked = read_call(call)
        if asked is None:
            return None
        if asked.tool != self.recall_name:
            refusal = self.refusal(asked.tool, asked.arguments, conversation)
            return result_for(asked, refusal, is_refusal=True) if refusal else None
        query, lines = asked.arguments.get("query", ""), asked.arguments.get("lines")
        image = self.recall_image(query, conversation)
        if image and image["type"] == IMAGE_TYPES.get(asked.form):
            return result_for(asked, [image])
        return result_for(asked, self.recall(query, conversation, lines))

    async def aanswer(self, call: Any, conversation: str) -> dict[str, Any] | None:
        """`answer`, in a thread."""
        return await asyncio.to_thread(self.answer, call, conversation)

    def recall(self, query: str, conversation: str, lines: str | None = None) -> str:
        """What the recall tool answers: one page of text, or what went wrong."""
        checked_name(conversation)  # a stray None must not open every conversation
        return recall_page(self.archive, conversation, query, lines)

    def recall_image(self, query: str, conversation: str) -> dict[str, Any] | None:
        """The Anthropic or Responses image block that the query names, if it names one."""
        checked_name(conversation)
        block = recall_media(self.archive, conversation, query)
        return block if block and block.get("type") in IMAGE_TYPES.values() else None

    def refusal(self, tool: str, arguments: Mapping[str, Any], conversation: str) -> str | None:
        """Why the call would destroy work and must not run, in words for the model, or None."""
        checked_name(conversation)
        if tool == self.recall_name:
            return None
        call = (self.archive, conversation, tool, arguments)
        refusal = guard.marker_refusal(*call)
        if refusal or self._workspace is None:
            return refusal
        state = self._state_of(conversation)
        with state.lock:
            in_view = state.request.parts
        return guard.overwrite_refusal(*call, in_view, self._workspace)

    def forget(self, conversation: str) -> None:
        """Remove the conversation's originals and plans, from the archive and from memory."""
        with self._state_of(conversation).lock:
            self.archive.forget(conversation)
            if isinstance(self._plans, MemoryArchive):
                self._plans.forget(conversation)
        with self._lock:
            self._conversations.pop(conversation, None)

    def _state_of(self, conversation: str) -> _Conversation:
        checked_name(conversation)
        with self._lock:
            state = self._conversations.pop(conversation, None)
            state = state or _Conversation(conversation, Request(self._plans, conversation))
            self._conversations[conversation] = state
            if len(self._conversations) > _CONVERSATIONS_IN_MEMORY:
                self._conversations.popitem(last=False)
        return state

    def _triggers(self, model_window: int | None) -> Triggers:
        window = self._window
        if window is None:
            window = min(model_window or DEFAULT_WINDOW_TOKENS, DEFAULT_WINDOW_TOKENS)
        triggers = Triggers.checked(window, self._trigger, self._reserve)
        if self._ceiling and self._ceiling >= triggers.trigger:
            raise UsageError(
                f"a compaction to {self._ceiling:,} tokens (target_tokens or ceiling_tokens) "
                f"would not get below the trigger of {triggers.trigger:,}"
            )
        return triggers

    def _compact(self, state: _Conversation, ceiling: int) -> Compaction | None:
        """None if nothing could leave."""
        draft = state.request.draft()
        done = compact(
            draft.messages,
            conversation=state.name,
            archive=self.archive,
            ceiling_tokens=ceiling,
            judge=self._own_judge,
            settings=self._settings,
        )
        patch = draft.patch_to(done.messages)
        state.request.add(patch._replace(tokens_left=done.stats.tokens_after))
        if done.stats.shortfall:
            _log.warning("conversation %r: %s", state.name, done.stats.shortfall)
        if self._auto_recall and isinstance(self.archive, Store):
            self.archive.index(state.name)  # or the next prompt would wait for it
        return done if draft.is_changed_by(patch) else None

    def _quote(self, state: _Conversation) -> None:
        request = state.request
        found = suggestion_for(request.parts, self.archive, state.name, request.offered)
        if found and (patch := patch_for(found.text, request)):
            request.add(patch._replace(quote=found.text, offered=found.keys))

    def _report(self, compaction: Compaction, at_users_turn: bool) -> None:
        stats = compaction.stats
        _log.info(
            "conversation %r compacted %s: %d to %d tokens, %d thinking blocks removed",
            compaction.conversation,
            "at a user's turn" if at_users_turn else "inside a round of tool calls",
            stats.tokens_before,
            stats.tokens_after,
            stats.thinking_removed,
        )
        for warning in stats.warnings:
            _log.warning("conversation %r: %s", compaction.conversation, warning)
        if self._on_compaction:
            self._on_compaction(compaction)
