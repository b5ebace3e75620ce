"""What requests and replies hold. The OpenAPI page is made from these models.

The examples, tried in the page's order, fold a build log and then recall a line of it.
"""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jevfold.core.limits import MAX_DEPTH
from jevfold.core.plan import Action, UnitKind
from jevfold.hosts.http.names import HANDLE_PATTERN
from jevfold.hosts.serving.replies import Refusal
from jevfold.recalling import TOOL_NAME

Handle = Annotated[str, Field(pattern=HANDLE_PATTERN)]
Name = Annotated[
    str,
    Field(min_length=1, max_length=200, description="A name of your own, or a handle."),
]
ToolName = Annotated[
    str, Field(min_length=1, max_length=128, description="What you call the recall tool.")
]
Count = Annotated[int, Field(strict=True, ge=0, le=10**12)]
Seconds = Annotated[float, Field(strict=True, ge=0)]
Body = TypeVar("Body", bound=BaseModel)

_MOST_FAULTS = 5
_CONFIG = (
    "Settings, such as target_tokens, focus, keep, judge or profile. "
    "It can name no remote judge, endpoint or file."
)
_BUILD = {"type": "tool_use", "id": "toolu_01", "name": "Bash", "input": {"command": "make"}}
_LOG = "\n".join(f"compiled src/part_{n}.c into build/part_{n}.o" for n in range(1, 81))
_TURNS = [
    ("user", "Build the project."),
    ("assistant", [_BUILD]),
    ("user", [{"type": "tool_result", "tool_use_id": "toolu_01", "content": _LOG}]),
    ("assistant", "It builds."),
    ("user", "Now write the release notes."),
]
_HISTORY = [{"role": role, "content": content} for role, content in _TURNS]
_FOLDING = {"config": {"target_tokens": 400}, "history": _HISTORY}
_RECALL = {"type": "tool_use", "id": "toolu_02", "name": TOOL_NAME, "input": {"query": "part_41"}}


def _request(**example: Any) -> ConfigDict:
    return ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, json_schema_extra={"examples": [example]}
    )


class CompactRequest(BaseModel):
    model_config = _request(**_FOLDING)

    history: list[Any] = Field(description="Messages or items, in any format that jevfold reads.")
    config: dict[str, Any] | None = Field(None, description=_CONFIG)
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


class PrepareRequest(BaseModel):
    model_config = _request(conversation="example", force=True, **_FOLDING)

    conversation: Name
    history: list[Any] = Field(description="All of it, unfolded, every time.")
    config: dict[str, Any] | None = Field(None, description=_CONFIG)
    window_tokens: Count | None = Field(None, description="The model's window; 200,000 if unset.")
    trigger_tokens: Count | None = Field(None, description="Past this, a user's turn compacts.")
    reserve_tokens: Count | None = Field(
        None, description="Room for the system prompt, the tools and the reply."
    )
    reported_tokens: Count | None = Field(
        None, description="The API's count of the previous request, cached tokens included."
    )
    model: str | None = Field(
        None, max_length=200, description="Its name tells its rules for thinking, and its cache."
    )
    idle_seconds: Seconds | None = Field(None, description="The time since the previous request.")
    cache_seconds: Seconds | None = Field(
        None, description="How long the prompt cache lasts. By default it goes by the model."
    )
    force: bool = Field(False, description="Compact now, as after a request was too long.")
    is_whole: bool = Field(True, description="False for a subagent's history under the same name.")
    auto_recall: bool = Field(True, description="Quote archived lines that a prompt names.")
    recall_name: ToolName = TOOL_NAME


class PrepareReply(BaseModel):
    messages: list[Any] = Field(description="Send these to the model, and keep your own history.")
    compaction: dict[str, Any] | None = Field(description="Its stats, if this request made one.")


class AnswerRequest(BaseModel):
    model_config = _request(conversation="example", call=_RECALL)

    conversation: Name
    call: dict[str, Any] = Field(description="A tool call, as the model's API gave it.")
    recall_name: ToolName = TOOL_NAME


class AnswerReply(BaseModel):
    result: dict[str, Any] | None = Field(
        description="The call's result, in its API's form. null: run the tool yourself."
    )


class RecallRequest(BaseModel):
    model_config = _request(conversation="example", query="part_41", paged=True)

    conversation: Name
    query: str = Field(description="An id from a marker, or words to search for.")
    lines: str | None = Field(None, description='With an id: only these lines, as in "10-40".')
    paged: bool = Field(False, description="Give at most 28,000 bytes, and `next_lines`.")


class RecallReply(BaseModel):
    text: str = Field(description="For an id, the exact original. For words, the best hits.")
    next_lines: str | None = Field(
        None, description="With `paged`: the `lines` of the next page, or null after the last."
    )


class ForgetRequest(BaseModel):
    model_config = _request(conversation="example")

    conversation: Name


class ForgetTenantRequest(BaseModel):
    model_config = _request(tenant="your tenant's name")

    tenant: str = Field(description="The token's own tenant, named to confirm.")


class ForgetReply(BaseModel):
    forgotten: int = Field(description="How many conversations were removed.")


class Health(BaseModel):
    status: str
    version: str


class Failure(BaseModel):
    error: str = Field(description="The cause.")


def parsed(data: bytes, model: type[Body]) -> Body:
    """The standard parser, because the faster ones refuse a lone surrogate."""
    try:
        value = json.loads(data, parse_constant=_finite, parse_float=_finite)
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None
    except RecursionError:
        raise Refusal(422, f"the body is nested more than {MAX_DEPTH} levels deep") from None
    if not isinstance(value, dict):
        keys = ", ".join(model.model_fields)
        raise Refusal(422, f"the body must be an object with the keys {keys}")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise Refusal(422, "; ".join(map(_fault, error.errors()[:_MOST_FAULTS]))) from None


def _fault(detail: Mapping[str, Any]) -> str:
    if detail["type"] == "string_pattern_mismatch":
        return "conversation must be a handle that /compact returned"
    return f"{'.'.join(map(str, detail['loc'])) or 'the body'}: {detail['msg']}"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no finite number")
    return number
