"""Everything that a user can set."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, NamedTuple

from jevfold.core.options import Options
from jevfold.errors import UsageError
from jevfold.settings.fields import OWNER_ONLY, Count, Key, Range, Share, Size
from jevfold.settings.proxy import ProxySettings
from jevfold.settings.urls import HttpUrl

ToolKindName = Literal[
    "read",
    "edit",
    "write",
    "shell",
    "search",
    "subagent",
    "todo",
    "plan",
    "question",
    "skill",
    "other",
]

# The numbers that the local judges go by.

UnitType = Literal[
    "user_instruction",
    "file_write",
    "type_declaration",
    "tool_call",
    "tool_result",
    "assistant_text",
    "thinking",
    "test_noise",
    "snapshot",
    "document",
    "style_guide",
    "outline",
]


@dataclass(frozen=True)
class Weights:
    """What each type of unit is worth. A type without a weight is not told apart."""

    user_instruction: Share = 1.0
    file_write: Share = 0.9
    type_declaration: Share = 0.85
    tool_call: Share = 0.7
    tool_result: Share = 0.5
    assistant_text: Share = 0.3
    thinking: Share = 0.2
    test_noise: Share = 0.1
    snapshot: Share | None = None
    document: Share | None = None
    style_guide: Share | None = None
    outline: Share | None = None


@dataclass(frozen=True)
class RulesSettings:
    type_share: Share = 0.5
    heat_share: Share = 0.3
    decay_share: Share = 0.2
    keep_from: Share = 0.7
    drop_below: Share = 0.3
    heat_identifiers: Size = 50
    heat_mentions: Annotated[float, Range(0.01)] = 3.0
    decay_after: Count = 10
    decay_until: Count = 30
    decay_from: Share = 1.0
    decay_to: Share = 0.5
    decay_floor: Share = 0.2
    head_lines: Count = 10
    tail_lines: Count = 10
    whole_lines: Count = 20
    failure_lines: Count = 4
    """How many lines stay after each that states a test's failure."""

    def __post_init__(self) -> None:
        for lower, upper in (("drop_below", "keep_from"), ("decay_after", "decay_until")):
            low, high = getattr(self, lower), getattr(self, upper)
            if low > high:
                raise UsageError(f"rules.{lower} ({low}) must not be above rules.{upper} ({high})")


@dataclass(frozen=True)
class LocalSettings:
    model: Annotated[str | None, OWNER_ONLY] = None
    """A file of weights from `jevfold tune`."""


# The judges that use the network. Only the user's own settings may change these.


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

    base_url: HttpUrl = None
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
    """What it sees of a call's input. Each size is tried in turn until the request fits."""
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
    base_url: HttpUrl = None
    """An OpenAI-compatible server, such as http://127.0.0.1:1234/v1. None turns this off."""
    model: str = "default"
    api_key_env: str = ""
    low: Share = 0.4
    high: Share = 0.6
    """Units that score from `low` to `high` are asked about."""
    near_cutoff: Count = 4
    """Under a target, so are this many on either side of the last unit that fits."""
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


# The top level.

JudgeName = Literal["local", "rules", "jev"]
Pace = Literal["late", "balanced", "thrifty"]
LOCAL_JUDGES = ("local", "rules")

_Percent = Annotated[float, Range(0, 100)]


class Layer(NamedTuple):
    """Settings from one place, as nested tables or with dotted keys. None sets nothing."""

    source: str
    """What errors and `jevfold settings` call that place."""
    values: Mapping[str, Any]
    trusted: bool = True
    """An untrusted layer can name no remote judge, no endpoint and no file."""
    folder: str = ""
    """What its relative paths start from, if not the working folder."""
    only_for: JudgeName | None = None
    """It is read only if that judge is chosen."""


@dataclass(frozen=True)
class PluginSettings:
    min_freed_percent: _Percent = 25
    compact_at_percent: _Percent = 0
    auto_recall: bool = True
    auto_recall_wait_ms: Annotated[float, Range(1, 8000)] = 80
    timeout_seconds: Annotated[float, Range(1, 600)] = 60
    status_line: bool = False


@dataclass(frozen=True)
class CacheSettings:
    """The provider's prompt cache. Prices are multiples of plain input. None: by the model."""

    seconds: Annotated[float, Range(0)] | None = None
    read_price: Annotated[float, Range(0)] | None = None
    write_price: Annotated[float, Range(0)] | None = None
    output_price: Annotated[float, Range(0)] | None = None


@dataclass(frozen=True)
class ArchiveSettings:
    """A limit that is None stays as the archive last recorded it."""

    path: str | None = field(default=None, repr=False)
    """A file, a folder or a URL, which may hold a password."""
    idle_days: Annotated[float, Range(0)] | Literal["off"] | None = None
    max_bytes: Count | Literal["off"] | None = None


@dataclass(frozen=True)
class Settings:
    judge: JudgeName = "local"
    profile: str = "coding"
    pace: Pace = "balanced"
    target_tokens: Size | None = None
    ceiling_tokens: Size | None = None
    focus: str | None = None
    keep: tuple[str | Count, ...] = ()
    keep_thinking: bool = False
    keep_prose: bool = False
    model: str | None = None
    """Whose rules for reasoning apply, where the host does not say."""
    recall_tool: str | None = None
    """The tool that a log calls: "" if the model has none, None for the host's own."""
    recent_turns: Count = Options.recent_turns
    score_assistant_text: bool | None = None
    """With None, the assistant's text is scored only if its weight is below the default."""
    weights: Weights = field(default_factory=Weights)
    tools: Mapping[str, UnitType] = field(default_factory=dict)
    """The type of a tool's calls, by the tool's name or a pattern for it."""
    tool_kinds: Mapping[str, ToolKindName] = field(default_factory=dict)
    """What a tool does, where neither its name nor its arguments tell."""
    rules: RulesSettings = field(default_factory=RulesSettings)
    local: LocalSettings = field(default_factory=LocalSettings)
    jev: Annotated[JevSettings, OWNER_ONLY] = field(default_factory=JevSettings)
    second_opinion: Annotated[SecondOpinionSettings, OWNER_ONLY] = field(
        default_factory=SecondOpinionSettings
    )
    proxy: Annotated[ProxySettings, OWNER_ONLY] = field(default_factory=ProxySettings)
    cache: CacheSettings = field(default_factory=CacheSettings)
    plugin: PluginSettings = field(default_factory=PluginSettings)
    archive: Annotated[ArchiveSettings, OWNER_ONLY] = field(default_factory=ArchiveSettings)

    layers: tuple[Layer, ...] = field(default=(), init=False, repr=False, compare=False)
    """What these settings were resolved from. Empty if they were built in code."""
    sources: Mapping[Key, str] = field(default_factory=dict, init=False, repr=False, compare=False)
    """The source of each value that a layer or a profile set."""

    def options(self, hosts_recall_tool: str = Options.recall_tool) -> Options:
        return Options(
            target_tokens=self.target_tokens,
            ceiling_tokens=self.ceiling_tokens,
            focus=self.focus,
            keep=tuple(map(str, self.keep)),
            keep_thinking=self.keep_thinking,
            keep_prose=self.keep_prose,
            recall_tool=hosts_recall_tool if self.recall_tool is None else self.recall_tool,
            recent_turns=self.recent_turns,
        )

    @property
    def scores_assistant_text(self) -> bool:
        if self.score_assistant_text is None:
            return self.weights.assistant_text < Weights.assistant_text
        return self.score_assistant_text
