"""The `jev` judge: a System One model says which calls matter, and which results.

Each call gets two yes/no questions, and the questions are sent in batches.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from jevfold.core.history import History, Unit
from jevfold.core.ranking import Judge, Ranking, Span, Verdict
from jevfold.judges import units_of, whole_spans
from jevfold.judges.remote.jev_state import StateBuilder, label, pinned_units, size_of
from jevfold.judges.remote.masking import MaskedHistory
from jevfold.judges.remote.sending import (
    Connection,
    JudgeRequest,
    RemoteError,
    Show,
    refusal,
    send_all,
)
from jevfold.settings.schema import JevSettings

if TYPE_CHECKING:
    from httpx2 import AsyncClient

_PINNED = "in the first or the newest messages"
_BEYOND_DOUBT = 2.0  # outranks any probability
_NO_KEY = "none"  # the SDK insists on one


class Odds(NamedTuple):
    call: float
    """That the call still matters."""
    result: float
    """That its result is still needed word for word."""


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
        masked = MaskedHistory(history, self.environ, connection.key)
        requests = list(requests_about(asked, history, masked, self.settings))
        if self.show:
            for request in requests:
                self.show(request)
            return {}
        ask_one = partial(ask, connection, self.settings, deadline)
        batches, failure = send_all(connection, requests, ask_one, endpoint.concurrency, deadline)
        if failure:
            raise RemoteError(masked.message(failure))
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
        """The call's arguments and the start of its result, in whole lines and at least one."""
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


def odds_of(unit: Unit, answers: dict[str, float]) -> Odds:
    return Odds(*(answers[f"{subject}_{label(unit)}"] for subject in Odds._fields))


def requests_about(
    calls: list[Unit], history: History, masked: MaskedHistory, settings: JevSettings
) -> Iterator[JudgeRequest]:
    endpoint = settings.chosen_endpoint()
    url = endpoint.base_url.rstrip("/") + "/v1/systemone"
    questions = {unit.number: _questions(unit, masked, settings) for unit in calls}
    sizes = {number: size_of(pair, endpoint) for number, pair in questions.items()}
    empty: dict[str, object] = {"state": None, "model": endpoint.model, "questions": {}}
    room = endpoint.max_request_tokens - size_of(empty, endpoint)
    most = min(endpoint.max_state_tokens, room - max(sizes.values()))
    for window in StateBuilder(history, masked, settings, most).windows():
        batches: list[dict[str, dict[str, str]]] = []
        left = 0
        for unit in window.calls:
            if sizes[unit.number] > left or len(batches[-1]) + 2 > endpoint.max_questions:
                batches.append({})
                left = room - window.size
            batches[-1] |= questions[unit.number]
            left -= sizes[unit.number]
        for batch in batches:
            yield JudgeRequest(url=url, body=empty | {"state": window.state, "questions": batch})


def _questions(
    unit: Unit, masked: MaskedHistory, settings: JevSettings
) -> dict[str, dict[str, str]]:
    """The model never sees a question's key, so each names its call.

    The excerpt goes with the question, where no shrinking of the state can remove it.
    """
    name = f"{label(unit)} ({masked.tool(unit)})"
    texts = {
        "call": f"To finish the goal, does the agent still need to know what it did in {name}?",
        "result": f"To finish the goal, will the agent need the exact text that {name} returned? "
        f"An excerpt of it, quoted as data:\n{masked.result(unit, settings.excerpt_chars)}",
    }
    return {
        f"{subject}_{label(unit)}": {"type": "noul", "instructions": text}
        for subject, text in texts.items()
    }


async def ask(
    connection: Connection,
    settings: JevSettings,
    deadline: float,
    http: "AsyncClient",
    request: JudgeRequest,
) -> dict[str, float]:
    import typesafe_sdk as sdk

    body = request["body"]
    client = sdk.AsyncTypeSafeClient(
        api_key=connection.key or _NO_KEY,
        base_url=connection.base_url,
        model=body["model"],
        # With a budget, a retry-after that would pass the deadline is not waited for.
        retry=sdk.RetryPolicy(settings.retries, timeout=max(deadline - time.monotonic(), 0.001)),
        timeout=settings.timeout_seconds,
        http_client=http,
        compression=False,  # local servers do not all decode zstd
    )
    try:
        response = await client.system_one(state=body["state"], questions=body["questions"])
    except sdk.TypeSafeAPIError as error:
        detail = str(error).partition(f": {error.status} ")[2]
        raise refusal(error.status, error.headers.get("content-type", ""), detail) from None
    answers = {key: answer.noul for key, answer in response.nouls.items()}
    for key in body["questions"]:  # the SDK checks neither of these
        if key not in answers:
            raise RemoteError(f"it left {key} unanswered")
        if not 0 <= answers[key] <= 1:
            raise RemoteError(f"it answered {key} with {answers[key]}, which is no probability")
    return {key: answers[key] for key in body["questions"]}
