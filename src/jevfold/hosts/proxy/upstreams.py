"""Which of the user's upstreams a request goes to. A request can choose one, but never name one."""

from collections.abc import Mapping
from urllib.parse import unquote

from httpx2 import URL, InvalidURL

from jevfold.hosts.proxy.apis import Messages, api_at
from jevfold.hosts.serving.replies import Refusal
from jevfold.settings.proxy import ProxySettings

PROVIDERS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "chatgpt": "https://chatgpt.com/backend-api/codex",
}
_VERSION = b"/v1"


class Upstreams:
    def __init__(self, settings: ProxySettings) -> None:
        own = {
            "anthropic": settings.anthropic_upstream,
            "openai": settings.openai_upstream,
            "chatgpt": settings.chatgpt_upstream,
        }
        chosen = {kind: url or settings.upstream for kind, url in own.items()}
        # Whoever names one upstream has keys that no provider's own address should get by default.
        self.urls = {kind: url for kind, url in chosen.items() if url} or PROVIDERS

    def url_for(self, path: bytes, query: bytes, headers: Mapping[str, str]) -> URL:
        text = unquote(path).replace("\\", "/")
        if not path.startswith(b"/") or ".." in text.split("/"):
            raise Refusal(400, "the path must begin with a slash, and hold no ..")
        kind = _kind_of(text, headers)
        if kind not in self.urls:
            raise Refusal(421, f"no upstream takes this request; set proxy.{kind}_upstream")
        base = URL(self.urls[kind])
        root = base.raw_path.rstrip(b"/")
        # OpenAI's clients have the version in their base URL, so the upstream's path replaces it.
        has_version = root.endswith(_VERSION) or (kind == "chatgpt" and root)
        if has_version and path.startswith(_VERSION + b"/"):
            path = path.removeprefix(_VERSION)
        try:
            return base.copy_with(raw_path=root + path + (query and b"?" + query))
        except (InvalidURL, UnicodeError):
            raise Refusal(400, "the path or the query is not valid in a URL") from None


def _kind_of(path: str, headers: Mapping[str, str]) -> str:
    """By the surest sign. Gateways in front of either API ask for an x-api-key."""
    if "chatgpt-account-id" in headers:
        return "chatgpt"
    if "sk-ant-" in headers.get("authorization", "") or Messages.route in path:
        return "anthropic"
    if api_at(path):
        return "openai"
    has_only_key = "x-api-key" in headers and "authorization" not in headers
    return "anthropic" if "anthropic-version" in headers or has_only_key else "openai"
