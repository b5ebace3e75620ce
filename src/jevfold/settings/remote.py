"""The settings of the judges that use the network. Only the user may set any of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from jevfold.errors import UsageError
from jevfold.settings.fields import Count, Range, Share, Size


def _check_url(name: str, url: str | None) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or any(mark in url for mark in "@?# ") or not url.isprintable():
        # The value is not repeated: it may hold a password.
        raise UsageError(f"{name} must be an http or https address with no password or query")


_Url = Annotated[str | None, _check_url]
_Tokens = Annotated[int, Range(300)]
_Excerpt = Annotated[int, Range(20)]
_Concurrency = Annotated[int, Range(1, 64)]
_Seconds = Annotated[float, Range(0.01, 3600)]


class Endpoint(NamedTuple):
    """A System One server and what it accepts. Sizes are estimated tokens."""

    base_url: str
    model: str = "jev-latest"
    api_key_env: str = ""
    max_state_tokens: int = 25_000
    max_request_tokens: int = 30_000
    max_request_bytes: int = 32 << 20
    max_questions: int = 800
    concurrency: int = 4


_SMALL_SERVER = Endpoint(
    "",
    max_state_tokens=5_000,
    max_request_tokens=7_000,
    max_request_bytes=64 << 10,
    max_questions=64,
    concurrency=1,
)
KNOWN_ENDPOINTS = {
    "typesafe": Endpoint("https://api.typesafe.ai", api_key_env="TYPESAFE_API_KEY"),
    "openrouter": Endpoint("https://openrouter.ai/api", api_key_env="OPENROUTER_API_KEY"),
    "vercel": Endpoint(
        "https://ai-gateway.vercel.sh/typesafe", "typesafe-ai/jev", "AI_GATEWAY_API_KEY"
    ),
    "ollama": _SMALL_SERVER._replace(base_url="http://127.0.0.1:11434", model="nimble"),
    "llamacpp": _SMALL_SERVER._replace(base_url="http://127.0.0.1:8080"),
}


@dataclass(frozen=True)
class EndpointSettings:
    """Changes to an endpoint. None leaves a value as it is."""

    base_url: _Url = None
    """The server's root, to which /v1/systemone is added."""
    model: str | None = None
    api_key_env: str | None = None
    """The name of the environment variable that holds the key. Empty for no key."""
    max_state_tokens: _Tokens | None = None
    max_request_tokens: _Tokens | None = None
    max_request_bytes: Annotated[int, Range(2_000)] | None = None
    max_questions: Annotated[int, Range(2)] | None = None
    concurrency: _Concurrency | None = None

    def changes(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(EndpointSettings)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class JevSettings(EndpointSettings):
    """The inherited fields apply to whichever endpoint is chosen."""

    endpoint: str = "typesafe"
    endpoints: Mapping[str, EndpointSettings] = field(default_factory=dict)
    """The user's own endpoints, and changes to the known ones."""
    threshold: Share = 0.5
    pin_first: Count = 1
    """Calls in this many of the first messages are kept, and not asked about."""
    pin_newest: Count = 6
    head_chars: Count = 300
    """What stays of a result whose call alone matters."""
    excerpt_chars: _Excerpt = 400
    """What the judge sees of a result that it is asked about."""
    input_chars: tuple[Count, ...] = (1000, 200, 60)
    """What it sees of a call's input, stage by stage."""
    text_head_chars: Count = 400
    text_tail_chars: Count = 150
    goal_prompts: Count = 3
    goal_chars: Count = 500
    retries: Annotated[int, Range(0, 10)] = 2
    timeout_seconds: _Seconds = 10.0
    """For one attempt at one request."""
    deadline_seconds: _Seconds = 20.0
    """For the whole judgement. After it, the local judge finishes."""

    def __post_init__(self) -> None:
        if not self.input_chars:
            raise UsageError("jev.input_chars must list one or more sizes")
        for name, endpoint in self.endpoints.items():
            if name not in KNOWN_ENDPOINTS and not endpoint.base_url:
                raise UsageError(f"jev.endpoints.{name} needs a base_url")
        if self.endpoint not in (names := [*KNOWN_ENDPOINTS, *self.endpoints]):
            raise UsageError(f"jev.endpoint is {self.endpoint!r}; choose from {', '.join(names)}")

    def chosen_endpoint(self) -> Endpoint:
        known = KNOWN_ENDPOINTS.get(self.endpoint, Endpoint(""))
        own = self.endpoints.get(self.endpoint, EndpointSettings())
        return known._replace(**own.changes() | self.changes())


@dataclass(frozen=True)
class SecondOpinionSettings:
    base_url: _Url = None
    """An OpenAI-compatible server, such as http://127.0.0.1:1234/v1. None turns this off."""
    model: str = "default"
    api_key_env: str = ""
    low: Share = 0.4
    high: Share = 0.6
    """Units that score from `low` to `high` are asked about."""
    near_cutoff: Count = 4
    """So are this many on either side of where the room ends."""
    max_questions: Size = 24
    excerpt_chars: _Excerpt = 800
    input_chars: Count = 200
    goal_prompts: Count = 2
    goal_chars: Count = 400
    seed: Count = 0
    max_answer_tokens: Size = 16
    concurrency: _Concurrency = 1
    deadline_seconds: _Seconds = 20.0
    cache_entries: Count = 20_000
    """How many verdicts are remembered on disk."""

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise UsageError(
                f"second_opinion.low ({self.low}) must not be above its high ({self.high})"
            )
