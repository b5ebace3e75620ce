"""The `jev` judge: a System One model says which calls matter, and which results."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from jevfold.core.history import History, Unit
from jevfold.core.ranking import Judge, Ranking, Span, Verdict
from jevfold.judges.remote.jev_requests import Odds, ask, odds_of, requests_about
from jevfold.judges.remote.jev_state import pinned_units
from jevfold.judges.remote.quoting import Quoter
from jevfold.judges.remote.sending import Connection, RemoteError, Show, send_all
from jevfold.judges.spans import units_of, whole_spans
from jevfold.settings.remote import JevSettings

_PINNED = "in the first or the newest messages"
_BEYOND_DOUBT = 2.0  # outranks any probability


@dataclass(frozen=True)
class JevJudge:
    settings: JevSettings
    fallback: Judge
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    show: Show | None = None
    """If given, it gets each request, nothing is sent, and the fallback judges."""

    @property
    def name(self) -> str:
        return "jev"

    def rank(self, history: History, room: int | None) -> Ranking:
        deadline = time.monotonic() + self.settings.deadline_seconds
        local = self.fallback.rank(history, room)
        pinned = pinned_units(history, self.settings)
        asked = [unit for unit in history.calls if unit.number not in pinned]
        try:
            answers = self._answers(history, asked, deadline) if asked else {}
        except RemoteError as error:
            warning = f"the jev judge failed, so the {local.judge} judge decided: {error}"
            return replace(local, warnings=(*local.warnings, warning))
        if self.show:
            return local
        odds = {unit.number: odds_of(unit, answers) for unit in asked}
        return self._ranking(history, odds, local)

    def _answers(self, history: History, asked: list[Unit], deadline: float) -> dict[str, float]:
        endpoint = self.settings.chosen_endpoint()
        connection = Connection(endpoint.base_url, endpoint.api_key_env, self.environ)
        if not self.show:
            connection.check("typesafe_sdk", extra="jev")
        quoter = Quoter(history, self.environ, connection.key)
        requests = list(requests_about(asked, history, quoter, self.settings))
        if self.show:
            for request in requests:
                self.show(request)
            return {}
        ask_one = partial(ask, connection, self.settings, deadline)
        batches, failure = send_all(connection, requests, ask_one, endpoint.concurrency, deadline)
        if failure:
            raise RemoteError(quoter.message(failure))
        return {key: answer for batch in batches.values() for key, answer in batch.items()}

    def _ranking(self, history: History, odds: dict[int, Odds], local: Ranking) -> Ranking:
        """By falling probability, the newer first among equals. The threshold is the cut-off."""
        passages = defaultdict(list)
        for span, number in zip(local.spans, units_of(history, local.spans), strict=True):
            passages[number].append(span)
        offers: list[tuple[float, Span]] = []
        verdicts = {}
        for unit in reversed(history.calls):
            call, result = odds.get(unit.number, (_BEYOND_DOUBT, _BEYOND_DOUBT))
            reason = _PINNED
            if unit.number in odds:
                reason = f"the call matters: {call:.2f}; its result is needed: {result:.2f}"
            call = max(call, result)  # a result is never kept without its call
            verdicts[unit.number] = Verdict(min(call, 1.0), reason)
            offers += [(call, span) for span in self._call_and_head(history, unit, reason)]
            offers += [(result, span) for span in whole_spans(history, unit.pieces, reason)]
            # If it is too large to stay whole, the local judge knows its best passages.
            offers += [(result, span._replace(reason=reason)) for span in passages[unit.number]]
        offers.sort(key=lambda offer: -offer[0])
        cutoff = sum(chance >= self.settings.threshold for chance, _ in offers)
        return Ranking([span for _, span in offers], verdicts, self.name, cutoff)

    def _call_and_head(self, history: History, unit: Unit, reason: str) -> Iterator[Span]:
        """The head is whole lines, and at least one."""
        yield from whole_spans(history, history.pieces_of(unit, "argument"), reason)
        left = self.settings.head_chars
        for piece in history.pieces_of(unit, "result")[:1] if left else ():
            rows = history.rows_of(piece)
            end = rows.start
            while (
                end < rows.stop and (left := left - len(history.rows.text(end, end + 1)) - 1) >= -1
            ):
                end += 1
            yield Span(rows.start, max(end, rows.start + 1), reason)
