"""A host's `Client`, in a proxy inside this process."""

import asyncio
import threading

import httpx2
import pytest

from jevfold import MemoryArchive
from jevfold.hosts.proxy.app import Proxy
from jevfold.hosts.proxy.clients import Client
from jevfold.hosts.serving.access import Access
from jevfold.hosts.serving.backlog import Backlog
from jevfold.hosts.serving.gate import Gate
from jevfold.settings import Settings
from jevfold.settings.proxy import ProxySettings
from rig.work import user


@pytest.mark.parametrize("trouble", ["fails", "stalls"])
def test_its_history_is_sent_even_if_folding_is_not_done(upstream, trouble):
    is_over, archive = threading.Event(), MemoryArchive()

    class Unpacking(Client):
        def history(self, request, conversation):
            return [user("unpacked")]

    def plan_keys(conversation):
        if trouble == "stalls":
            is_over.wait()
        raise OSError

    async def ask():
        settings = Settings(proxy=ProxySettings(upstream.url, timeout_seconds=0.5))
        gate = Gate(
            Proxy(settings, archive, [Unpacking()]), Access({}), Backlog(1, 999), archive.ping
        )
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(gate)) as client:
            await client.post("http://localhost/v1/responses", json=body)

    archive.plan_keys = plan_keys
    body = {"model": "m", "tools": [{"name": "Read"}], "input": [user("packed")]}
    try:
        asyncio.run(ask())
    finally:
        is_over.set()
    assert upstream.requests == [body | {"input": [user("unpacked")]}]
