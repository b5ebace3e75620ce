"""The real client writes a transcript, jevfold compacts it, and the client resumes the copy."""

import json
import threading

import pytest

from jevfold import files
from jevfold.core.view import Call, Edits, Result, Thinking
from rig.api_rules import violations
from rig.client import ClaudeCode, loopback_only
from rig.fake_api import Reply, calls, says, thinks

pytest.importorskip("claude_agent_sdk", reason="the real client comes with claude-agent-sdk")

RULE = "Never touch anything under src/generated."
INTERJECTION = "Also keep timestamps in UTC."
SKILL = "Always run the linter before a commit."
NESTED = "In this folder, prefer tuples."
NARRATION = "Reading the next pair."


def read_modules(claude, numbers):
    def read(number):
        lines = (f"step_{number}_{n} = order.total * {n} + {number}" for n in range(400))
        return calls("Read", file_path=claude.write(f"src/m{number}.py", "\n".join(lines)))

    return [Reply([thinks("two"), says(NARRATION), read(n), read(n + 100)]) for n in numbers]


@pytest.fixture(scope="module")
def claude(tmp_path_factory):
    def interrupted(_):
        threading.Timer(0.1, claude.type, [INTERJECTION]).start()
        return Reply([calls("Bash", command="sleep 2; cat src/m0.py")])

    with loopback_only():
        claude = ClaudeCode(tmp_path_factory.mktemp("client"))
        claude.write(".claude/skills/house/SKILL.md", f"---\ndescription: x\n---\n{SKILL}")
        claude.write("src/CLAUDE.md", NESTED)
        with claude.started():
            claude.say("Use the house skill.", Reply([calls("Skill", skill="house")]))
            claude.say(RULE, *read_modules(claude, [0]), interrupted, *read_modules(claude, [1]))
            full = Reply([says("All read.")], context_tokens=370_000)
            claude.say("Read on.", *read_modules(claude, range(2, 10)), full)
        claude.original, claude.before = claude.transcript(), claude.last_sent()
        yield claude
        claude.close()


@pytest.mark.parametrize("size", [(), ("--target-tokens", "7000")], ids=["default", "tight"])
def test_the_client_resumes_the_compacted_copy(claude, size):
    report = json.loads(claude.run("jevfold", "compact", claude.original.stem, "--json", *size))
    assert report["resume"] == f"claude --resume {report['conversation']}"
    assert report["warnings"] == []
    with claude.started("--resume", report["conversation"]):
        claude.say("Carry on.")
    after = claude.last_sent()
    assert len(after) < 0.4 * len(claude.before)
    assert [after.count(text) for text in (RULE, INTERJECTION, SKILL, NESTED)] == [1, 1, 1, 1]
    assert after.count(NARRATION) == claude.before.count(NARRATION)
    assert (claude.api.violations, claude.api.summaries) == ([], 0)
    resumed = json.loads(claude.run("jevfold", "compact", "--last", "--json", "-t", "1m"))
    assert 0 < resumed["tokens_before"] - report["tokens_after"] < 300


def test_a_plain_list_has_the_hidden_rows_and_breaks_no_rule(claude):
    claude.run("jevfold", "compact", claude.original.stem, "--to", "anthropic", "-o", "plain.json")
    text = (claude.project / "plain.json").read_text(encoding="utf-8")
    assert [text.count(words) for words in (RULE, INTERJECTION, SKILL, NESTED)] == [1, 1, 1, 1]
    assert violations(json.loads(text)) == []


def test_responses_that_lose_the_rows_between_them_stay_valid(claude):
    document = files.load(claude.original)
    parts = enumerate(document.view.parts)
    edits = Edits(removed={at for at, part in parts if isinstance(part, Call | Result | Thinking)})
    files.write(claude.root / "bare.jsonl", document.render(document.view.apply(edits)))
    with claude.started("--resume", str(claude.root / "bare.jsonl"), "--fork-session"):
        claude.say("Carry on.")
    after = claude.last_sent()
    assert [after.count(text) for text in (RULE, INTERJECTION, SKILL, NESTED)] == [1, 1, 1, 1]
    assert after.count(NARRATION) == claude.before.count(NARRATION)
    assert ('"tool_use"' in after, claude.api.violations) == (False, [])
