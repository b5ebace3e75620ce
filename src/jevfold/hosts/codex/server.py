"""The proxy that the hook starts. It runs until `jevfold install` or `uninstall` stops it."""

import os
import secrets
import sys
from dataclasses import replace

from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from jevfold import files
from jevfold.archive import MemoryArchive, own_archive
from jevfold.core.limits import MAX_BYTES
from jevfold.errors import JevfoldError
from jevfold.hosts.codex import notices, process
from jevfold.hosts.codex.client import THREAD_HEADER, Codex
from jevfold.hosts.codex.history import own_settings
from jevfold.hosts.codex.state import HOST, Route, route_file, saved_route
from jevfold.hosts.proxy.app import PREFIX, Proxy
from jevfold.hosts.serving import listening
from jevfold.hosts.serving.access import Access
from jevfold.hosts.serving.backlog import Backlog
from jevfold.hosts.serving.gate import Gate, visit_of
from jevfold.settings import Settings
from jevfold.settings.proxy import ProxySettings

_MOST_REQUESTS = 256
_NEVER_FOLDING = Settings(pace="late", proxy=ProxySettings(window_tokens=10**9, auto_recall=False))


class App:
    """Nobody restarts it, so it reads the settings for each request."""

    def __init__(self, route: Route) -> None:
        self.name = f"{os.getpid()} {secrets.token_hex()}".encode()
        self._route = route
        client = Codex(route.api_summarises, folds=False)
        self._plain = Proxy(self._routed(_NEVER_FOLDING), MemoryArchive(), [client])
        self._newest: tuple[Settings, Proxy] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == process.PROOF_PATH:
            proof = process.proof(self.name, scope["query_string"])
            return await PlainTextResponse(proof)(scope, receive, send)
        visit = visit_of(scope)
        try:
            proxy, fault = self._configured(), ""
        except JevfoldError as error:
            proxy, fault = self._plain, str(error)
        await proxy(scope, receive, send)
        fault = fault or (visit.fault if visit.facts["fallbacks"] else "")
        if fault and (thread := visit.headers.get(THREAD_HEADER)):
            line = f"Not folding until the context is full: {fault}"
            notices.leave(thread, "auto", "failed", line)
        return None

    def _configured(self) -> Proxy:
        settings = self._routed(own_settings())
        if self._newest is None or self._newest[0] != settings:
            client = Codex(self._route.api_summarises)
            proxy = Proxy(settings, own_archive(settings), [client], is_guarded=True)
            self._newest = settings, proxy
        return self._newest[1]

    def _routed(self, settings: Settings) -> Settings:
        """Codex's credentials go where Codex would send them, whatever `[proxy]` names."""
        key, chatgpt = self._route.key_upstream, self._route.chatgpt_upstream
        proxy = replace(settings.proxy, upstream=key, chatgpt_upstream=chatgpt)
        proxy = replace(proxy, openai_upstream=None, anthropic_upstream=None)
        return replace(settings, proxy=proxy)


def main() -> None:
    if (route := saved_route()) is None:
        sys.exit(f"cannot read {route_file()}")
    app = App(route)
    with listening.listen(HOST, route.port, has_token=False) as listener:
        files.write(process.name_file(), app.name)
        access, backlog = Access({}, takes_bearer=False), Backlog(_MOST_REQUESTS, MAX_BYTES)
        gate = Gate(app, access, backlog, lambda: own_archive().ping(), PREFIX)
        listening.run(gate, listener, lifespan="off", server_header=False, date_header=False)


if __name__ == "__main__":
    main()
