"""What requests and replies hold. The OpenAPI page is made from these models."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jevfold.core.limits import MAX_DEPTH
from jevfold.core.plan import Action, UnitKind
from jevfold.errors import ArchiveError, JevfoldError, NotFoundError

# No other host names a conversation like this, so a request cannot reach theirs.
HANDLE_PREFIX = "http-"
HANDLE_BYTES = 16

Handle = Annotated[str, Field(pattern=f"^{HANDLE_PREFIX}[0-9a-f]{{{2 * HANDLE_BYTES}}}$")]
Body = TypeVar("Body", bound=BaseModel)

_EXAMPLE: dict[str, Any] = {
    "history": [{"role": "user", "content": "Fix the failing test."}],
    "config": {"target_tokens": 40000},
}
_MOST_FAULTS = 5
_MESSAGE_CHARS = 1000


class CompactRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [_EXAMPLE]})

    history: list[Any] = Field(description="Anthropic messages, or OpenAI messages or items.")
    config: dict[str, Any] | None = Field(
        None,
        description="Settings, such as target_tokens, focus, keep, judge or profile. "
        "It can name no remote judge, endpoint or file.",
    )
    conversation: Handle | None = Field(None, description="The handle from an earlier round.")


class Piece(BaseModel):
    name: str
    id: str = Field(description="What /recall takes.")
    kept: list[tuple[int, int]] = Field(description="The first and last line of each passage.")


class Decision(BaseModel):
    unit: int
    turn: int
    kind: UnitKind
    action: Action
    score: float
    reason: str
    tokens_before: int
    tokens_after: int
    tool: str
    target: str
    call_id: str
    archived: list[Piece]


class CompactReply(BaseModel):
    history: list[Any]
    decisions: list[Decision]
    stats: dict[str, Any] = Field(description="Sizes, counts, `warnings` and any `shortfall`.")
    conversation: Handle = Field(description="Whoever holds it can recall. Keep it private.")


class RecallRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    conversation: Handle
    query: str = Field(description="An id from a marker, or words to search for.")
    lines: str | None = Field(None, description='With an id: only these lines, as in "10-40".')


class RecallReply(BaseModel):
    text: str = Field(description="For an id, the exact original. For words, the best hits.")


class Failure(BaseModel):
    error: str


class Reply(NamedTuple):
    status: int
    body: bytes


class MalformedError(JevfoldError):
    """The body is not what the route takes."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def parsed(data: bytes, model: type[Body]) -> Body:
    """The standard parser, because the faster ones refuse a lone surrogate."""
    try:
        value = json.loads(data, parse_constant=_finite, parse_float=_finite)
    except ValueError as error:
        raise MalformedError(400, f"the body is not JSON: {error}") from None
    except RecursionError:
        raise MalformedError(422, f"the body is nested more than {MAX_DEPTH} levels deep") from None
    if not isinstance(value, dict):
        keys = ", ".join(model.model_fields)
        raise MalformedError(422, f"the body must be an object with the keys {keys}")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        faults = map(_fault, error.errors()[:_MOST_FAULTS])
        raise MalformedError(422, "; ".join(faults)) from None


def reply(value: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(value, separators=(",", ":")).encode())


def failure(status: int, message: str) -> Reply:
    return reply({"error": message[:_MESSAGE_CHARS]}, status)


def explained(error: JevfoldError) -> Reply:
    if isinstance(error, MalformedError):
        return failure(error.status, str(error))
    if isinstance(error, ArchiveError):
        return failure(503, str(error))
    return failure(404 if isinstance(error, NotFoundError) else 422, str(error))


def _fault(detail: Mapping[str, Any]) -> str:
    if detail["type"] == "string_pattern_mismatch":
        return "conversation must be a handle that /compact returned"
    return f"{'.'.join(map(str, detail['loc'])) or 'the body'}: {detail['msg']}"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no finite number")
    return number
