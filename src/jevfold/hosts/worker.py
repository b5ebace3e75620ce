"""The process behind an agent's plugin. It answers each line of JSON with one, until input ends.

Every request has `id`, `protocol`, `host`, `op`, `conversation`, `project` (a folder),
`transcriptPath` (may be empty) and `options` (the plugin's own settings). The answer repeats `id`,
and has `error` if it failed. HISTORY, `usage` and `view` are in the host's own form, which its
`Adapter` reads.

| op | Also takes | Answers |
|---|---|---|
| settings | | The `[plugin]` settings, and `isEager`: ask `due` at each step |
| open | `earlier`: a conversation that this one continues; `canShowView` | `isArchived` |
| due | `usage`, `model`, TIMING | `isDue`: whether to compact now, with trigger `early`; |
| | | `isPaced`: no threshold asks for it; `secondsLeft` of the cache |
| compact | HISTORY, `usage`, `model`, `trigger`, `focus` | `outcome`, `line`, `warnings`, |
| | | `before`; `statusLine`; if folded, `after` and `rows` |
| preview | The same | `text` |
| archive | HISTORY | Nothing. It comes before the host's own summary. |
| recall | `query`, `lines` | `text`, `image` |
| hint | `text`, `offered`; for a failed call, `call` (its id) and `input` | `text`, `keys` |
| guard | `tool`, `input`, `call`, `cwd` | `refusal` |
| status | `usage` | `text` |
| keep | `words`: `PATTERN`, `--drop PATTERN` or none | `text` |
| tally | `usage`, `requests`: how many since the last tally | `text`, for a status bar |

TIMING is any of `idleSeconds`, `cacheSeconds` and `isMidTurn`. An early `compact` takes it too.

`open`, `hint`, `keep` and `guard` may answer `needsView`. The plugin then asks again, with what the
model sees in `view`.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from jevfold.archive import own_archive
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import Call, Part, View
from jevfold.errors import JevfoldError, UsageError
from jevfold.hosts.tally import Tally, all_not_sent
from jevfold.session import Proposal, Session, Usage, auto_recall, pins
from jevfold.session.triggers import Cause
from jevfold.settings import Settings, load, plugin_layer

PROTOCOL = 1
"""Raise it when a plugin that is already installed would misunderstand the answers."""
_ADAPTERS = {
    "claude-code": "jevfold.hosts.claude_code.adapter",
    "opencode": "jevfold.hosts.opencode.adapter",
    "pi": "jevfold.hosts.pi.adapter",
}
_FACTS = {"idleSeconds": "idle_seconds", "cacheSeconds": "cache_seconds"}

Fields = Mapping[str, Any]
Answer = dict[str, Any]


class Adapter(Protocol):
    """A module that reads one host's requests. Only `history` may load numpy."""

    def history(self, request: Fields) -> View:
        """What its `apply` returns goes back as `rows`."""
        ...

    def usage(self, request: Fields) -> Usage: ...

    def in_view(self, request: Fields) -> Iterable[Part]: ...


def serve(lines: Iterable[bytes], write: Callable[[bytes], None]) -> None:
    # A plugin cannot unset the variables that a project chose, so it empties them.
    for name in [name for name, value in os.environ.items() if not value]:
        del os.environ[name]
    for line in lines:
        request = json.loads(line)
        answer = without_surrogates(_answer(request)) | {"id": request["id"]}
        write(json.dumps(answer).encode() + b"\n")
        if answer.get("outcome") == "folded":  # while the host stores the new rows
            with suppress(JevfoldError):  # the next search tries again, and reports
                own_archive().index(request["conversation"])


def _answer(request: Fields) -> Answer:
    try:
        if request["protocol"] != PROTOCOL:
            raise UsageError("the plugin and the package differ in version; run `jevfold install`")
        host = import_module(_ADAPTERS[request.get("host", "claude-code")])
        operations = getattr(host, "Operations", Operations)(request, host)
        return cast(Answer, getattr(operations, f"op_{request['op']}")())
    except _ViewNeededError:
        return {"needsView": True}
    except JevfoldError as error:
        return {"error": str(error)}
    except Exception as error:  # the user is told, and the host carries on without us
        return {"error": f"{type(error).__name__}: {error}"}


class _ViewNeededError(Exception):
    pass


class Operations:
    """A host's adapter may define a subclass of this name, to add operations or change them."""

    def __init__(self, request: Fields, host: Adapter) -> None:
        self.request, self.host, self.conversation = request, host, request["conversation"]
        self.archive = own_archive()
        self.session = Session(self.conversation, self.archive)
        """With default settings, so that a fault in the user's never stops recall or the guard."""
        self.warnings: list[str] = []

    @cached_property
    def settings(self) -> Settings:
        """A project's file that cannot be used is left out, so that it cannot force a summary."""
        options = plugin_layer(self.request["options"])
        try:
            return load(options, project=self.request["project"])
        except UsageError as error:
            self.warnings.append(f"The project's settings are ignored. {error}")
            return load(options, project=None)

    @property
    def _configured(self) -> Session:
        return replace(self.session, settings=self.settings)

    def op_settings(self) -> Answer:
        settings = self.settings
        is_eager = settings.pace == "thrifty" or settings.cache.seconds is not None
        return vars(settings.plugin) | {"isEager": is_eager}

    def op_open(self) -> Answer:
        if self.request.get("earlier") not in (None, self.conversation):
            self.archive.continue_from(self.conversation, self.request["earlier"])
            if self._tally == Tally():
                self._save(replace(Tally.of(self.request["earlier"]), not_sent=0))
        is_archived = bool(self.archive.contents(self.conversation))
        if not is_archived and self.request.get("canShowView"):
            from jevfold.session.origin import origin_of  # loads numpy

            if origin := origin_of(self._in_view(), self.archive):
                self.archive.continue_from(self.conversation, origin)
                is_archived = True
        if is_archived:
            self._note_transcript()
            self.archive.index(self.conversation)
        return {"isArchived": is_archived}

    def op_due(self) -> Answer:
        cause, usage = self._due(), self._usage()
        cache = self._configured.cache(usage, self.request.get("model", ""))
        left = cache.seconds - (usage.idle_seconds or 0)
        return {"isDue": cause is not None, "isPaced": cause == "paced", "secondsLeft": left}

    def op_compact(self) -> Answer:
        proposal = self._propose(looks_only=False)
        answer: Answer = {"outcome": proposal.verdict, "before": proposal.before}
        if proposal.verdict == "folded":
            answer |= {"rows": self.session.commit(proposal), "after": proposal.after}
            self._note_transcript()
        if not self.request.get("isSubagent"):
            after = answer.get("after", proposal.before)
            tally = self._save(self._counted().after_compaction(proposal.before, after))
            answer["statusLine"] = tally.status_line(after, self._usage().limit)
        return answer | {"line": proposal.line, "warnings": self.warnings}

    def op_preview(self) -> Answer:
        return {"text": "\n".join([*self._propose(looks_only=True).preview, *self.warnings])}

    def op_archive(self) -> Answer:
        self.session.archive_whole(self.host.history(self.request))
        self._note_transcript()
        self.archive.index(self.conversation)
        if not self.request.get("isSubagent"):  # what the summary frees is not our doing
            self._save(replace(self._counted(), folded=0, tokens_left=0))
        return {}

    def op_keep(self) -> Answer:
        return {"text": self.session.keep(self.request["words"], self._in_view)}

    def op_tally(self) -> Answer:
        usage = self._usage()
        return {"text": self._save(self._counted()).status_line(usage.tokens, usage.limit)}

    def op_recall(self) -> Answer:
        text, media = self.session.recall(self.request.get("query", ""), self.request.get("lines"))
        return {"text": text, "image": media if media and media.get("type") == "image" else None}

    def op_hint(self) -> Answer:
        question = self.request["text"]
        if "call" in self.request:
            question = auto_recall.about_failure(question, self.request["input"])
        found = self.session.suggestion(question, self._in_view, set(self.request["offered"]))
        return {"text": found.text, "keys": found.keys} if found else {}

    def op_guard(self) -> Answer:
        tool, arguments, folder = (self.request[key] for key in ("tool", "input", "cwd"))
        session = self.session
        with suppress(UsageError):  # the settings may name tools, but are not needed
            session = self._configured
        return {"refusal": session.refusal(tool, arguments, self._in_view, Path(folder))}

    def op_status(self) -> Answer:
        from importlib.metadata import version

        settings, usage = self.settings, self.host.usage(self.request)
        entries = self.archive.contents(self.conversation)
        early = settings.plugin.compact_at_percent
        size = f"{usage.tokens:,} tokens" if usage.tokens else "not measured yet"
        tally, pinned = self._save(self._counted()), pins.pins_of(self.archive, self.conversation)
        lines = [
            f"Version {version('jevfold')} is active. "
            f"Judge: {settings.judge}. Profile: {settings.profile}. Pace: {settings.pace}.",
            f"Context: {size}; the client compacts at {usage.limit:,}.",
            f"Not sent so far: {tally.not_sent:,} tokens here, {all_not_sent():,} in all.",
            f"Pinned: {', '.join(pinned) or 'nothing'}.",
            f"Archive: {len(entries):,} originals of this conversation "
            f"({sum(entry.bytes for entry in entries) / 1000:,.0f} KB), in {self.archive.location}",
            f"Automatic recall: {'on' if settings.plugin.auto_recall else 'off'}. "
            f"Trigger of your own: {f'at {early:g}%' if early else 'none'}.",
        ]
        return {"text": "\n".join([*lines, *self.warnings])}

    def _usage(self) -> Usage:
        usage, given = self.host.usage(self.request), self.request
        usage = usage._replace(tokens_left=self._tally.tokens_left)
        return usage._replace(**{ours: given[key] for key, ours in _FACTS.items() if key in given})

    @property
    def _tally(self) -> Tally:
        return Tally.of(self.conversation)

    def _counted(self) -> Tally:
        """The tally, with the requests that were sent since it was saved."""
        if not (count := self.request.get("requests")):
            return self._tally
        usage = self._usage()
        return self._tally.after_requests(count, usage.limit - usage.tokens)

    def _save(self, tally: Tally) -> Tally:
        if tally != self._tally:
            tally.save(self.conversation)
        return tally

    def _due(self) -> Cause | None:
        session, at_users_turn = self._configured, not self.request.get("isMidTurn")
        return session.due(self._usage(), at_users_turn, self.request.get("model", ""))

    def _cause(self) -> Cause:
        if self.request["trigger"] == "early":
            if (usage := self._usage()).tokens > usage.limit:
                return "auto"
            return self._due() or "paced"  # which is skipped, unless it pays
        return "auto" if self.request["trigger"] == "auto" else "manual"

    def _propose(self, looks_only: bool) -> Proposal:
        from jevfold.judges.choice import judge_for

        request, settings = self.request, _in_time(self.settings)
        judge = judge_for(settings, looks_only=looks_only)
        proposal = replace(self.session, settings=settings, judge=judge).propose(
            self.host.history(request),
            self._usage(),
            self._cause(),
            # A host tells the main conversation's model, and a subagent may run on another.
            model="" if request.get("isSubagent") else request["model"],
            focus=request.get("focus"),
        )
        self.warnings += proposal.plan.stats.warnings
        return proposal

    def _in_view(self) -> Sequence[Part]:
        """Without the call that the request is about."""
        if "view" not in self.request:
            raise _ViewNeededError
        parts, own = self.host.in_view(self.request), self.request.get("call")
        return [part for part in parts if not (isinstance(part, Call) and part.id == own)]

    def _note_transcript(self) -> None:
        """Keep the originals as long as the transcript."""
        if path := self.request["transcriptPath"]:
            self.archive.note_transcript(self.conversation, path, self.request["project"])


def _in_time(settings: Settings) -> Settings:
    """A late remote judge must leave the local one time to finish before the plugin gives up."""
    most = settings.plugin.timeout_seconds / 2
    jev, second = settings.jev, settings.second_opinion
    return replace(
        settings,
        jev=replace(jev, deadline_seconds=min(jev.deadline_seconds, most)),
        second_opinion=replace(second, deadline_seconds=min(second.deadline_seconds, most)),
    )
