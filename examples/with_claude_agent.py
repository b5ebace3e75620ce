"""The plugin under the Claude Agent SDK. Run: python examples/with_claude_agent.py

The real client runs in a scratch home, against the scripted API of this project's tests.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient
from scripted import DAYS, PROMPTS, next_step, read_log

from jevfold.frameworks.claude_agent import with_jevfold

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rig.client import ClaudeCode, loopback_only
from rig.fake_api import Reply, calls, says


async def converse(scratch):
    options = with_jevfold(ClaudeAgentOptions(cwd=scratch.project, allowed_tools=["Read"]))
    async with ClaudeSDKClient(options) as client:

        async def say(prompt, *replies):
            scratch.api.script.extend(replies)
            await client.query(prompt)
            return [message async for message in client.receive_response()][-1].result

        for day, prompt in zip(DAYS, PROMPTS, strict=False):
            path = scratch.write(f"day{day}.log", read_log(day))
            await say(prompt, Reply([calls("Read", file_path=path)]))
        before = len(scratch.last_sent())
        await say("/compact")
        answer = await say(
            PROMPTS[-1],
            Reply([calls("mcp__jevfold__recall", query="order 1150")]),
            lambda _: Reply([says(next_step(scratch.last_result()["content"]))]),
        )
        print(f"Compacted {before:,} characters to {len(scratch.last_sent()):,}.\n{answer}")


with tempfile.TemporaryDirectory() as folder, loopback_only():
    scratch = ClaudeCode(Path(folder))
    os.environ.clear()  # so that the client meets none of your settings and keys
    os.environ.update(scratch.env)
    asyncio.run(converse(scratch))
    scratch.close()
