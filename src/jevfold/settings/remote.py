"""The settings of the judges that use the network. Only the user may set any of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from jevfold.errors import UsageError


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

    base_url: str | None = None
    """The server's root, to which /v1/systemone is added."""
    model: str | None = None
    api_key_env: str | None = None
    """The name of the environment variable that holds the key. Empty for no key."""
    max_state_tokens: int | None = None
    max_request_tokens: int | None = None
    max_request_bytes: int | None = None
    max_questions: int | None = None
    concurrency: int | None = None

    def __post_init__(self) -> None:
        _check_url("jev.base_url", self.base_url)
        _check("jev", self, 300, math.inf, "max_state_tokens", "max_request_tokens")
        _check("jev", self, 2_000, math.inf, "max_request_bytes")
        _check("jev", self, 2, math.inf, "max_questions")
        _check("jev", self, 1, 64, "concurrency")

    def changes(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(EndpointSettings)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class JevSettings(EndpointSettings):
    """The inherited fields apply to whichever endpoint is chosen."""

    endpoint: str = "typesafe"
    endpoints: Mapping[str, EndpointSettings] = field(default_factory=dict)
    """The user's own endpoints, and changes to the known ones."""
    threshold: float = 0.5
    pin_first: int = 1
    """Calls in this many of the first messages are kept, and not asked about."""
    pin_newest: int = 6
    head_chars: int = 300
    """What stays of a result whose call alone matters."""
    excerpt_chars: int = 400
    """What the judge sees of a result that it is asked about."""
    input_chars: tuple[int, ...] = (1000, 200, 60)
    """What it sees of a call's input, stage by stage."""
    text_head_chars: int = 400
    text_tail_chars: int = 150
    goal_prompts: int = 3
    goal_chars: int = 500
    retries: int = 2
    timeout_seconds: float = 10.0
    """For one attempt at one request."""
    deadline_seconds: float = 20.0
    """For the whole judgement. After it, the local judge finishes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("jev", self, 0, 1, "threshold")
        _check("jev", self, 0, math.inf, "pin_first", "pin_newest", "head_chars", "goal_prompts")
        _check("jev", self, 0, math.inf, "text_head_chars", "text_tail_chars", "goal_chars")
        _check("jev", self, 20, math.inf, "excerpt_chars")
        _check("jev", self, 0, 10, "retries")
        _check("jev", self, 0.01, 3600, "timeout_seconds", "deadline_seconds")
        if not self.input_chars or min(self.input_chars) < 0:
            raise UsageError("jev.input_chars must list one or more sizes, none below 0")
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
    base_url: str | None = None
    """An OpenAI-compatible server, such as http://127.0.0.1:1234/v1. None turns this off."""
    model: str = "default"
    api_key_env: str = ""
    low: float = 0.4
    high: float = 0.6
    """Units that score from `low` to `high` are asked about."""
    near_cutoff: int = 4
    """So are this many on either side of where the room ends."""
    max_questions: int = 24
    excerpt_chars: int = 800
    input_chars: int = 200
    goal_prompts: int = 2
    goal_chars: int = 400
    seed: int = 0
    max_answer_tokens: int = 16
    concurrency: int = 1
    deadline_seconds: float = 20.0
    cache_entries: int = 20_000
    """How many verdicts are remembered on disk."""

    def __post_init__(self) -> None:
        section = "second_opinion"
        _check_url(f"{section}.base_url", self.base_url)
        _check(section, self, 0, 1, "low")
        _check(section, self, self.low, 1, "high")
        _check(section, self, 0, math.inf, "near_cutoff", "input_chars", "seed", "cache_entries")
        _check(section, self, 0, math.inf, "goal_prompts", "goal_chars")
        _check(section, self, 1, math.inf, "max_questions", "max_answer_tokens")
        _check(section, self, 20, math.inf, "excerpt_chars")
        _check(section, self, 1, 64, "concurrency")
        _check(section, self, 0.01, 3600, "deadline_seconds")


def _check(section: str, settings: object, least: float, most: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if value is not None and not least <= value <= most:
            allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise UsageError(f"{section}.{name} must be {allowed}, not {value!r}")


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
