"""The official Node SDKs and Claude Code, through a real proxy."""

import json
import subprocess
from pathlib import Path

import pytest

from jevfold import SqliteArchive
from rig.client import CLIENTS, PATIENCE, npm_programs
from rig.fake_api import Reply, calls, says, thinks
from rig.http_server import proxying
from rig.sdk_agents import reading
from rig.upstream import history_of
from rig.work import source

pytestmark = pytest.mark.slow

LOOP = Path(__file__).with_name("sdk_loop.mjs")
LOOKING = Reply([thinks("I need more."), says("Let me look."), calls("recall", query="a_step_41")])
FOUND = Reply([thinks("There."), says("Found it.")])


@pytest.mark.parametrize("how", ["whole", "streamed"])
def test_a_node_sdk_is_folded_and_recalls(api, how, http, upstream, tmp_path):
    if not (CLIENTS / "node_modules").is_dir():
        pytest.skip("the Node SDKs are not installed; run `python3 scripts/run.py clients`")
    for name in "abcdefgh":
        (tmp_path / f"{name}.py").write_text(source(name))
    upstream.script.extend([*reading(*"abcdefgh"), LOOKING, FOUND])
    done = subprocess.run(
        [npm_programs()[-1] / "node", LOOP, http.url, api, how, "3"],
        env={"NODE_PATH": str(CLIENTS / "node_modules")},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.stdout.splitlines() == ["Done.", "Let me look.Found it.", "ok"], done.stderr
    folded, answered, later = (json.dumps(history_of(body)) for body in upstream.requests[-3:])
    assert "a_step_41" not in folded and "total * 41 + 41  # checked in a" in answered
    assert later.startswith(answered[:-1]) and upstream.prefix_changes() == 1


def test_claude_code_is_folded_recalls_and_resumes(claude, tmp_path):
    paths = [claude.write(f"{name}.py", source(name, 200)) for name in "abcdefgh"]
    reads = [Reply([thinks("Next."), claude.reads(path)]) for path in paths]
    sizes = ("--trigger-tokens", "60k", "--set", f"archive.path={tmp_path / 'proxy.db'}")
    for how, prompts in (("new", [reads, [LOOKING, FOUND], []]), ("resume", [[]])):
        with proxying(tmp_path, claude.api.url, *sizes) as proxy:
            claude.env["ANTHROPIC_BASE_URL"] = proxy.url
            with claude.opened(how):
                for replies in prompts:
                    assert not claude.say("Go on.", *replies)[-1]["is_error"]
        assert not any("fault" in line for line in proxy.log)
    assert claude.last_sent().count("total * 41 + 41  # checked in a") == 1
    assert "There." in claude.last_sent() and "b_step_141" not in claude.last_sent()
    transcript = claude.transcript().read_text()
    assert "Found it." in transcript and '"name":"recall"' not in transcript
    (held,) = SqliteArchive(tmp_path / "proxy.db").conversations()
    assert held.name.endswith(f"/{claude.conversation_id}")
