"""The object that an agent loop holds."""

import asyncio
import logging
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from jevfold.api import Compaction
from jevfold.archive import Archive, FullArchive, open_archive
from jevfold.core.providers import provider_of
from jevfold.core.ranking import Judge
from jevfold.errors import InputError, UsageError
from jevfold.formats.recognition import view_of
from jevfold.hosts.loop.calls import IMAGE_TYPES, Api, read_call, recall_declaration, result_for
from jevfold.hosts.loop.held import HeldArchive
from jevfold.hosts.loop.outgoing import Outgoing, Size
from jevfold.hosts.loop.stored_view import StoredView
from jevfold.judges.choice import judge_for
from jevfold.recalling import TOOL_NAME
from jevfold.session import Session, Usage
from jevfold.session.auto_recall import newest_question
from jevfold.session.triggers import Cause, is_users_turn
from jevfold.session.visible import Visible
from jevfold.settings import Settings, settings_for
from jevfold.settings.schema import Pace

DEFAULT_WINDOW_TOKENS = 200_000
_CONVERSATIONS_IN_MEMORY = 64
_log = logging.getLogger("jevfold")


@dataclass
class _Conversation:
    session: Session
    request: Outgoing
    view: StoredView
    held: HeldArchive
    lock: threading.Lock = field(default_factory=threading.Lock)
    last_sent: Size | None = None
    surplus: int = 0
    """How many tokens the API counted beyond our estimate."""

    @property
    def recalling(self) -> Session:
        return replace(self.session, archive=cast(FullArchive, self.held))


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
        pace: Pace | None = None,
        auto_recall: bool = True,
        recall_name: str | None = None,
        workspace: str | os.PathLike[str] | None = None,
        on_compaction: Callable[[Compaction], object] | None = None,
        target_tokens: int | None = None,
        ceiling_tokens: int | None = None,
        focus: str | None = None,
        keep: Sequence[str | int] | None = None,
        keep_thinking: bool | None = None,
        keep_prose: bool | None = None,
        model: str | None = None,
        judge: str | Judge | None = None,
        profile: str | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
        archive: Archive | str | os.PathLike[str] | None = None,
    ) -> None:
        self._settings = settings_for(
            settings,
            pace=pace,
            target_tokens=target_tokens,
            ceiling_tokens=ceiling_tokens,
            focus=focus,
            keep=keep,
            keep_thinking=keep_thinking,
            keep_prose=keep_prose,
            model=model,
            recall_tool=recall_name,
            judge=judge if isinstance(judge, str) else None,
            profile=profile,
        )
        self._own_judge = None if isinstance(judge, str) else judge
        judge_for(self._settings, self._own_judge)  # a mistake shows now, not hours into a loop
        sizes = (self._settings.target_tokens, self._settings.ceiling_tokens)
        self._ceiling = min(filter(None, sizes), default=None)
        self._window, self._trigger, self._reserve = window_tokens, trigger_tokens, reserve_tokens
        self._limits(None)
        self.archive = open_archive(archive, self._settings)
        self.recall_name = self._settings.recall_tool or TOOL_NAME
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
        is_whole: bool = True,
        model: str | None = None,
        idle_seconds: float | None = None,
        cache_seconds: float | None = None,
    ) -> list[Any]:
        """The messages to send for this whole history, which is left as it is.

        `force` compacts now, as after the API has found a request too long. `reported_tokens` is
        the API's count of the previous request, cached tokens included. `model_window_tokens`
        lowers the default window, for a host that knows its model's. Pass `is_whole=False` for a
        subagent's history, so that it can recall what the main one holds.

        `idle_seconds` is the time since the previous request. If it has reached `cache_seconds`,
        which by default goes by the `model`'s name, the prompt cache has expired.
        """
        if not isinstance(history, list | tuple):
            raise InputError(f"the history must be a list, not {type(history).__name__}")
        _check_size("reported_tokens", reported_tokens, 0)
        _check_size("model_window_tokens", model_window_tokens, 0)
        _check_seconds("idle_seconds", idle_seconds)
        _check_seconds("cache_seconds", cache_seconds)
        if not isinstance(model := model or "", str):
            raise UsageError(f"model must be a name, not {model!r}")
        (limit, trigger), state = self._limits(model_window_tokens), self._state_of(conversation)
        request, compaction = state.request, None
        with state.lock:
            request.read(history)
            last, tokens = state.last_sent, request.size.tokens
            is_rewound = last is not None and not request.continues(last)
            if reported_tokens and not is_rewound and (previous := request.previous_tokens()):
                state.surplus = max(0, reported_tokens - previous)
            at_users_turn = is_users_turn(request.parts)
            left = request.tokens_left + state.surplus
            usage = Usage(limit, trigger, tokens + state.surplus, tokens_left=left)
            usage = usage._replace(idle_seconds=idle_seconds, cache_seconds=cache_seconds)
            due = state.session.due(usage, at_users_turn, model, self._trigger is not None)
            if cause := "manual" if force else due:
                compaction = self._compact(state, usage, cause, model)
            state.held.record(request, is_whole)
            if self._auto_recall and request.marked:
                question, others = newest_question(request.parts)
                if found := state.recalling.suggestion(question, lambda: others, request.offered):
                    request.add_quote(*found)
            if self._workspace:
                state.view.record(request.parts, bool(request.marked))
            state.last_sent, messages = request.size, request.messages()
        if compaction:
            self._report(replace(compaction, messages=messages), at_users_turn)
        return messages

    async def aprepare(
        self, history: Sequence[Any], conversation: str, **options: Any
    ) -> list[Any]:
        """`prepare`, in a thread, so that the event loop never waits for it."""
        return await asyncio.to_thread(self.prepare, history, conversation, **options)

    def undo(self, history: Sequence[Any], conversation: str, *, model: str | None = None) -> bool:
        """Take back this history's newest compaction, for later calls of `prepare`.

        Returns False if there is none. A history that then passes the window is compacted anew.
        """
        state, provider = (
            self._state_of(conversation),
            provider_of(model or self._settings.model or ""),
        )
        with state.lock:
            state.request.read(history)
            drops_thinking = provider.binds_thinking and not self._settings.keep_thinking
            return state.request.undo(drops_thinking, self._limits(None)[0] - state.surplus)

    def keep(self, words: str, conversation: str) -> str:
        """Pin a file or tool with `PATTERN`, or drop it with `--drop PATTERN`. Lists the pins."""
        return self._session(conversation).keep(words)

    def recall_tool(self, api: Api) -> dict[str, Any]:
        """Declare it from the first request on: a change of tools rewrites the whole cache."""
        return recall_declaration(api, self.recall_name)

    def answer(self, call: Any, conversation: str) -> dict[str, Any] | None:
        """The result for a call of the recall tool or a refused call. None: run it yourself."""
        session = self._state_of(conversation).recalling
        asked = read_call(call)
        if asked is None:
            return None
        if asked.tool != self.recall_name:
            refusal = self.refusal(asked.tool, asked.arguments, conversation)
            return result_for(asked, refusal, is_refusal=True) if refusal else None
        query, lines = asked.arguments.get("query", ""), asked.arguments.get("lines")
        text, media = session.recall(query, lines)
        is_shown = media and media.get("type", "") == IMAGE_TYPES.get(asked.form)
        return result_for(asked, [media] if is_shown else text)

    async def aanswer(self, call: Any, conversation: str) -> dict[str, Any] | None:
        """`answer`, in a thread."""
        return await asyncio.to_thread(self.answer, call, conversation)

    def recall(self, query: str, conversation: str, lines: str | None = None) -> str:
        """What the recall tool answers: one page of text, or what went wrong."""
        return self._state_of(conversation).recalling.recall(query, lines).text

    def recall_image(self, query: str, conversation: str) -> dict[str, Any] | None:
        """The Anthropic or Responses image block that the query names, if it names one."""
        block = self._state_of(conversation).recalling.recall(query).media
        return block if block and block.get("type") in IMAGE_TYPES.values() else None

    def refusal(self, tool: str, arguments: Mapping[str, Any], conversation: str) -> str | None:
        """Why the call would destroy work and must not run, in words for the model, or None."""
        session = self._session(conversation)

        def in_view() -> Visible:
            state = self._state_of(conversation)
            with state.lock:
                return state.view.current()

        if tool == self.recall_name:
            return None
        return session.refusal(tool, arguments, in_view, self._workspace)

    def forget(self, conversation: str) -> None:
        """Remove the conversation's originals and plans, from the archive and from memory."""
        with self._state_of(conversation).lock:
            self.archive.forget(conversation)
        with self._lock:
            self._conversations.pop(conversation, None)

    def _session(self, conversation: str) -> Session:
        return Session(conversation, self.archive, self._settings, self._own_judge)

    def _state_of(self, conversation: str) -> _Conversation:
        session = self._session(conversation)
        with self._lock:
            state = self._conversations.pop(conversation, None)
            state = state or _Conversation(
                session,
                Outgoing(self.archive, conversation),
                StoredView(self.archive, conversation, self._settings.tool_kinds),
                HeldArchive(self.archive, conversation),
            )
            self._conversations[conversation] = state
            if len(self._conversations) > _CONVERSATIONS_IN_MEMORY:
                self._conversations.popitem(last=False)
        return state

    def _limits(self, model_window: int | None) -> tuple[int, int]:
        """The size past which any request compacts, and the one past which a user's turn does."""
        window, trigger, reserve = self._window, self._trigger, self._reserve
        if window is None:
            window = min(model_window or DEFAULT_WINDOW_TOKENS, DEFAULT_WINDOW_TOKENS)
        _check_size("window_tokens", window, 10)
        _check_size("trigger_tokens", trigger, 2)
        _check_size("reserve_tokens", reserve, 0)
        limit = window - (window // 10 if reserve is None else reserve)
        if limit < (trigger or 3):
            raise UsageError(
                f"a window of {window:,} tokens, less a reserve of {window - limit:,}, leaves "
                f"{f'less than the trigger of {trigger:,}' if trigger else 'no room for messages'}"
            )
        trigger = trigger or limit * 5 // 6
        if self._ceiling and self._ceiling >= trigger:
            raise UsageError(
                f"a compaction to {self._ceiling:,} tokens (target_tokens or ceiling_tokens) "
                f"would not get below the trigger of {trigger:,}"
            )
        return limit, trigger

    def _compact(
        self, state: _Conversation, usage: Usage, cause: Cause, model: str
    ) -> Compaction | None:
        """None if nothing could leave, or too little to pay."""
        start, session, draft = time.perf_counter(), state.session, state.request.draft()
        # A size that the caller set stands in place of the window's ceiling.
        view, is_capped = view_of(draft.messages), not self._ceiling
        proposal = session.propose(view, usage, cause, model=model, is_capped=is_capped)
        if cause == "paced" and proposal.verdict == "skipped":
            # Stored like a plan, so that no process tries again before the history has grown.
            unchanged = draft.patch_to(draft.messages)
            state.request.add(unchanged._replace(tokens_left=state.request.size.tokens))
            return None
        messages, plan = state.recalling.commit(proposal), proposal.plan
        stats = plan.stats._replace(seconds=time.perf_counter() - start)
        patch = draft.patch_to(messages)
        state.request.add(patch._replace(tokens_left=stats.tokens_after))
        last = [original.id for original in plan.originals[-1:]]
        if last and not self.archive.get(session.conversation, last):
            # Another process forgot the conversation between the two writes, and the plan stays.
            state.recalling.commit(proposal)
        if stats.shortfall:
            _log.warning("conversation %r: %s", session.conversation, stats.shortfall)
        if self._auto_recall:
            self.archive.index(session.conversation)  # or the next prompt would wait for it
        done = Compaction(messages, plan.decisions, stats, session.conversation, self.archive)
        return done if draft.is_changed_by(patch) else None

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


def _check_seconds(name: str, seconds: float | None) -> None:
    if seconds is not None and not (type(seconds) in (int, float) and seconds >= 0):
        raise UsageError(f"{name} must be a number from 0 up, not {seconds!r}")


def _check_size(name: str, size: int | None, least: int) -> None:
    if size is not None and (type(size) is not int or size < least):
        raise UsageError(f"{name} must be a whole number from {least} up, not {size!r}")
