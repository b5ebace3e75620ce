"""Point Codex at the proxy, and give it the hooks and the recall tool. See `Installation`."""

import json
import random
import shutil
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jevfold.errors import JevfoldError, UsageError, require_extra
from jevfold.hosts.codex import notices, process, state
from jevfold.hosts.codex.hook import MATCHERS
from jevfold.hosts.codex.state import Route, saved_route
from jevfold.hosts.installing import Check, check, check_interpreter, check_version, find_program
from jevfold.settings import Settings, override

if TYPE_CHECKING:
    from jevfold.hosts.codex.config import Config

TITLE = "Codex"

_OLDEST_CLIENT = "0.177.0"
_AGAIN = "run `jevfold install codex`"
_MODULES = ("httpx2", "mcp", "prometheus_client", "starlette", "uvicorn")
_PORTS = range(20_000, 32_000)  # below those that systems give to outgoing connections


def find_client() -> str:
    return find_program("codex", TITLE)


def is_installed() -> bool:
    return state.route_file().exists()


def install() -> list[str]:
    require_extra(TITLE, "codex", *_MODULES)
    from jevfold import files
    from jevfold.hosts.codex.app_server import our_hooks
    from jevfold.hosts.codex.config import SERVER, Config

    _client()
    check_interpreter(process.command_for("hook")[0])
    config, earlier = Config(), saved_route()
    if earlier:
        _restore(config, earlier)
    elif config.get(*SERVER, "args") == process.command_for("recall")[1:]:
        raise JevfoldError(
            f"{state.route_file()} is lost, and with it the base URL that Codex had. Put that back "
            f"in {config.path}, run `jevfold uninstall codex`, and install again"
        )
    route = _new_route(config, earlier)
    config, before = Config(), Config()
    try:
        config.add_hooks()
        config.save()  # so that Codex can list them
        for hook in _all_of(our_hooks(find_client())):
            config.trust(hook["key"], hook["currentHash"])
        config.add_server()
        if earlier:
            _restore(config, earlier)
        for key, value in _settings_for(route).items():
            config.set(key, value)
    except JevfoldError:
        before.save()
        raise
    state.folder().mkdir(mode=0o700, exist_ok=True)
    files.write(state.route_file(), json.dumps(route._asdict(), indent=2).encode())
    config.save()
    if earlier:
        process.stop(earlier)  # the next one runs the code that is installed now
    upstreams = " or ".join(dict.fromkeys((route.key_upstream, route.chatgpt_upstream)))
    return [
        f"jevfold is installed in Codex, in {config.path}.",
        f"Requests go through {route.url}, which starts by itself, to {upstreams}.",
        "Restart Codex if it is running.",
    ]


def uninstall() -> bool:
    from jevfold.hosts.codex import handover
    from jevfold.hosts.codex.config import HOOK_MODULE, SERVER, Config

    config, route = Config(), saved_route()
    if not (route or HOOK_MODULE in str(config.get("hooks"))):
        return False
    if threads := handover.open_threads():
        raise JevfoldError(
            f"Codex has the conversation {threads[0]} open, and still needs the proxy. Quit Codex, "
            "run `codex app-server daemon stop`, and try again"
        )
    faults = list(handover.hand_over())
    config.remove_hooks()
    config.set(SERVER, None)
    if route:
        _restore(config, route)
    config.save()
    if route:
        process.stop(route)
    shutil.rmtree(state.folder(), ignore_errors=True)
    if faults:
        raise JevfoldError(
            f"jevfold is removed from Codex, but Codex may not resume {len(faults)} of its "
            f"conversations. The first: {faults[0]}"
        )
    return True


def checks() -> Iterator[Check]:
    yield check("client", _client)
    yield check("route", _route)
    if route := saved_route():
        yield check("hooks", _hooks)
        yield check("recall", _recall)
        yield check("proxy", lambda: _proxy(route))


def recent_compactions() -> list[dict[str, Any]]:
    return notices.logged()


def _new_route(config: "Config", earlier: Route | None) -> Route:
    """`config` is as the user had it."""
    from jevfold.hosts.proxy.upstreams import PROVIDERS

    provider = _provider_in(config)
    route = Route(_port(earlier), PROVIDERS["openai"], PROVIDERS["chatgpt"], provider, [])
    replaced = [config.get(*key) for key in _settings_for(route)]
    if url := replaced[0]:  # Codex sends both kinds of credentials there
        _check_upstream(url, config)
        route = route._replace(key_upstream=str(url), chatgpt_upstream=str(url))
    elif provider and config.get("model_providers", provider) is None:
        raise JevfoldError(
            f"Codex's model provider is {provider}. jevfold works with OpenAI's, and with those "
            f"under [model_providers] in {config.path}"
        )
    return route._replace(replaced=replaced)


def _check_upstream(url: object, config: "Config") -> None:
    try:
        override(Settings(), {"proxy.upstream": url})
    except UsageError:  # its message would name a setting that the user never wrote
        raise JevfoldError(
            f"the base URL in {config.path} must be an http(s) URL with no password or query; "
            "a provider takes those as http_headers and query_params"
        ) from None


def _provider_in(config: "Config") -> str | None:
    provider = config.get("model_provider")
    return None if provider in (None, "openai") else str(provider)


def _settings_for(route: Route) -> dict[tuple[str, ...], str]:
    """The provider keeps its name, or `codex resume` would not list its conversations."""
    if route.provider is None:
        return {("openai_base_url",): route.url}
    own = ("model_providers", route.provider)
    return {(*own, "base_url"): route.url, (*own, "capabilities", "remote_compaction"): "v2"}


def _restore(config: "Config", route: Route) -> None:
    """A value that the user has changed since stays."""
    for (key, ours), theirs in zip(_settings_for(route).items(), route.replaced, strict=True):
        if config.get(*key) == ours:
            config.set(key, theirs)


def _port(earlier: Route | None) -> int:
    """Each user of a machine needs one of their own. A running Codex knows the earlier one."""
    with suppress(JevfoldError):
        if earlier:
            process.running(earlier)
            return earlier.port
    for port in random.sample(_PORTS, 100):
        with suppress(OSError), socket.create_server((state.HOST, port)):
            return port
    raise JevfoldError(f"no port is free on {state.HOST}")


def _all_of(hooks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if sum(hook["enabled"] for hook in hooks) < len(MATCHERS):
        raise JevfoldError(
            "Codex does not run jevfold's hooks. Turn on features.hooks, and each hook in /hooks"
        )
    return hooks


def _client() -> str:
    return check_version(find_client(), _OLDEST_CLIENT, "codex update")


def _route() -> str:
    from jevfold.hosts.codex.config import Config

    config, route = Config(), saved_route()
    if route is None:
        raise JevfoldError(f"not installed; {_AGAIN}")
    is_set = all(config.get(*key) == value for key, value in _settings_for(route).items())
    if not is_set or _provider_in(config) != route.provider:
        raise JevfoldError(f"{config.path} no longer points at {route.url}; {_AGAIN}")
    return f"with a key to {route.key_upstream}, with ChatGPT to {route.chatgpt_upstream}"


def _hooks() -> str:
    from jevfold.hosts.codex.app_server import our_hooks

    if any(hook["trustStatus"] != "trusted" for hook in _all_of(our_hooks(find_client()))):
        raise JevfoldError(f"Codex does not trust them; {_AGAIN}")
    return f"all {len(MATCHERS)} are trusted"


def _recall() -> str:
    from jevfold.hosts.codex.config import SERVER, Config

    server = Config().get(*SERVER) or {}
    if "command" not in server or server.get("enabled") is False:
        raise JevfoldError(f"the MCP server is missing or turned off in {Config().path}")
    require_extra(TITLE, "codex", *_MODULES)
    return check_interpreter(str(server["command"]))


def _proxy(route: Route) -> str:
    id = process.running(route)
    return f"{route.url}, {f'process {id}' if id else 'starts with the next prompt'}"
