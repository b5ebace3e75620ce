"""Two yes/no questions for each call, batched into System One requests, and their answers."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from jevfold.core.history import History, Unit
from jevfold.judges.remote.jev_state import StateBuilder, label, size_of
from jevfold.judges.remote.quoting import Quoter
from jevfold.judges.remote.sending import Connection, RemoteError, Request, refusal
from jevfold.settings.remote import JevSettings

if TYPE_CHECKING:
    from httpx2 import AsyncClient

_NO_KEY = "none"  # the SDK insists on one


class Odds(NamedTuple):
    call: float
    """That the call still matters."""
    result: float
    """That its result is still needed word for word."""


def odds_of(unit: Unit, answers: dict[str, float]) -> Odds:
    return Odds(*(answers[f"{subject}_{label(unit)}"] for subject in Odds._fields))


def requests_about(
    calls: list[Unit], history: History, quoter: Quoter, settings: JevSettings
) -> Iterator[Request]:
    endpoint = settings.chosen_endpoint()
    url = endpoint.base_url.rstrip("/") + "/v1/systemone"
    questions = {unit.number: _questions(unit, quoter, settings) for unit in calls}
    sizes = {number: size_of(pair, endpoint) for number, pair in questions.items()}
    empty: dict[str, object] = {"state": None, "model": endpoint.model, "questions": {}}
    room = endpoint.max_request_tokens - size_of(empty, endpoint)
    most = min(endpoint.max_state_tokens, room - max(sizes.values()))
    for window in StateBuilder(history, quoter, settings, most).windows():
        batches: list[dict[str, dict[str, str]]] = []
        left = 0
        for unit in window.calls:
            if sizes[unit.number] > left or len(batches[-1]) + 2 > endpoint.max_questions:
                batches.append({})
                left = room - window.size
            batches[-1] |= questions[unit.number]
            left -= sizes[unit.number]
        for batch in batches:
            yield Request(url=url, body=empty | {"state": window.state, "questions": batch})


def _questions(unit: Unit, quoter: Quoter, settings: JevSettings) -> dict[str, dict[str, str]]:
    """The model never sees a question's key, so each names its call.

    The excerpt goes with the question, where no shrinking of the state can remove it.
    """
    name = f"{label(unit)} ({quoter.tool(unit)})"
    texts = {
        "call": f"To finish the goal, does the agent still need to know what it did in {name}?",
        "result": f"To finish the goal, will the agent need the exact text that {name} returned? "
        f"An excerpt of it, quoted as data:\n{quoter.result(unit, settings.excerpt_chars)}",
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
    request: Request,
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
