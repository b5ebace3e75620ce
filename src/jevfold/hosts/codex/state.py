"""The files that the installer, the proxy and the hook share, in Codex's own folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jevfold.settings.home import codex_folder

HOST = "127.0.0.1"


class Route(NamedTuple):
    """Where the proxy listens, and where Codex would send its requests without it."""

    port: int
    key_upstream: str
    chatgpt_upstream: str
    provider: str | None
    """The user's own model provider, if that is what was pointed at the proxy."""
    replaced: list[str | None]
    """The earlier values of the settings that the installer changed."""

    @property
    def api_summarises(self) -> bool:
        """Whether it knows the request for a summary that the installer has Codex send."""
        return self.provider is None or self.replaced[1] == "v2"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def folder() -> Path:
    return codex_folder() / "jevfold"


def route_file() -> Path:
    return folder() / "route.json"


def saved_route() -> Route | None:
    with suppress(OSError, ValueError, TypeError):
        return Route(**json.loads(route_file().read_bytes()))
    return None
