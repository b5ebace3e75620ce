"""The plugin, loaded by the Claude Agent SDK into the real client."""

import asyncio
import os
import sys
from unittest import mock

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

from jevfold.frameworks.claude_agent import with_jevfold
from rig.client import ClaudeCode, loopback_only
from rig.fake_api import Reply, calls
from rig.scenario import read_modules
from rig.sessions import RECALL, folded_names
from rig.work import id_in


@pytest.fixture
def claude(tmp_path):
    """The SDK hands this process's environment on, so that becomes the scratch one."""
    if sys.platform == "win32":
        pytest.skip("the scratch environment is a POSIX one")
    with loopback_only():
        scratch = ClaudeCode(tmp_path)
        with mock.patch.dict(os.environ, scratch.env, clear=True):
            yield scratch
        scratch.close()
    assert scratch.api.violations == []


def test_it_compacts_recalls_and_guards(claude):
    options = with_jevfold(ClaudeAgentOptions(cwd=claude.project, allowed_tools=["Read", "Write"]))
    assert with_jevfold(options) == options

    async def converse():
        async with ClaudeSDKClient(options) as client:

            async def say(prompt, *replies):
                claude.api.script.extend(replies)
                await client.query(prompt)
                return [message async for message in client.receive_response()]

            await say("Read the modules.", *read_modules(claude, range(4)))
            for prompt in ("Go on.", "Go on.", "Go on.", "/compact", "Carry on."):
                await say(prompt)
            assert "[jevfold " in claude.last_sent()
            name = folded_names(claude)[0]
            await say("Look it up.", Reply([calls(RECALL, query=name)]))
            hits = claude.last_result()["content"]
            assert f"def {name}(order)" in hits
            path, marker = claude.project / "lost.py", f"[jevfold {id_in(hits)}]"
            await say("Save it.", Reply([calls("Write", file_path=str(path), content=marker)]))
            assert "Refused" in claude.last_result()["content"]
            assert not path.exists()

    asyncio.run(converse())
    assert claude.api.summaries == 0
