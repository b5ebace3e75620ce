"""The settings of `jevfold proxy`. Credentials go to its upstreams, so no project may set them."""

from dataclasses import dataclass
from typing import Annotated

from jevfold.settings.fields import Count, Range, Size
from jevfold.settings.urls import HttpUrl


@dataclass(frozen=True)
class ProxySettings:
    """With no upstream at all, requests go to Anthropic and OpenAI. Sizes are the Compactor's."""

    upstream: HttpUrl = None
    """For every request that none of the next three takes."""
    anthropic_upstream: HttpUrl = None
    openai_upstream: HttpUrl = None
    chatgpt_upstream: HttpUrl = None
    """For a client that is signed in with ChatGPT."""
    window_tokens: Size | None = None
    trigger_tokens: Size | None = None
    reserve_tokens: Count | None = None
    auto_recall: bool = True
    timeout_seconds: Annotated[float, Range(0.1, 600)] = 60
    """If folding takes longer, the request goes on as it came."""
