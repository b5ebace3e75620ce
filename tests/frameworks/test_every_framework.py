"""Each host's real loop, checked on the wire: through compactions, recall and the guard."""

import base64
import json
from pathlib import Path

import pytest

from jevfold.session import auto_recall
from rig import frameworks as hosts
from rig.api_rules import blocks
from rig.fake_api import FakeApi, Reply, calls, says, thinks
from rig.fake_openai_api import FakeOpenAi
from rig.work import folded_name, id_in, source

PNG = base64.b64encode(b"of no known size, so it costs the most that an image can").decode()


class Session:
    def __init__(self, host, compactor):
        self.api = FakeApi() if host in hosts.WITH_ANTHROPIC else FakeOpenAi()
        self._agent = host(self.api.url, compactor)
        next(self._agent)

    def say(self, prompt, *used):
        self.api.script.extend(Reply([thinks("Next."), says("Looking."), *made]) for made in used)
        self.api.script.append(Reply([thinks("That is all."), says("Done.")]))
        self.history = self._agent.send(prompt)

    def work(self, numbers):
        for n in numbers:
            reading = calls("read_file", path=f"part{n}.py")
            writing = calls("write_file", path=f"new{n}.py", content=source(f"new{n}", 12))
            self.say(f"Work on number {n}.", [reading, writing])

    def use(self, tool, **arguments):
        """The result that the model is sent."""
        self.say("Go on.", [calls(tool, **arguments)])
        last = self.sent[-1][-1]
        result = blocks(last)[0] if last.get("role") == "user" else last
        content = result.get("content") or result["output"]
        return content if isinstance(content, str) else content[0].get("text", content)

    @property
    def sent(self):
        return [body.get("messages") or body["input"] for body in self.api.requests]

    def close(self):
        self._agent.close()
        self.api.shutdown()
        self.api.server_close()
        assert self.api.violations == []


@pytest.fixture
def session(host, small):
    session = Session(host, small())
    yield session
    session.close()


def each(*chosen):
    return pytest.mark.parametrize("host", chosen, ids=lambda host: host.__name__)


@pytest.mark.slow
@each(*hosts.WITH_ANTHROPIC, *hosts.WITH_OPENAI)
def test_it_compacts_rarely_and_recalls_and_guards(session, compactions):
    session.work(range(12))
    rounds = len(compactions)
    assert rounds >= 2
    assert "[jevfold " not in repr(session.history)
    assert all(f"Work on number {n}." in json.dumps(session.sent[-1]) for n in range(12))

    name = folded_name(session.sent[-1], "part0")
    id = id_in(session.use("recall", query=name))
    assert session.use("recall", query=id, lines="1-2").split() == source("part0", 1).split()

    assert "Refused" in session.use("write_file", path="lost.py", content=f"[jevfold {id}]")
    assert not Path("lost.py").exists()

    name = folded_name(session.sent[-1], "part1")
    session.say(f"What does {name} return?")
    newest = json.dumps(session.sent[-1][-1])
    assert auto_recall.is_suggestion(newest)
    assert f"def {name}(order)" in newest

    assert session.use("recall", query=id) == source("part0")
    sent, requests = session.sent, session.api.requests
    changed = [n for n in range(1, len(sent)) if sent[n][: len(sent[n - 1])] != sent[n - 1]]
    assert len(changed) == len(compactions) < 6
    assert all(request["tools"] == requests[0]["tools"] for request in requests)
    assert '"recall"' in json.dumps(requests[0]["tools"])
    assert all("Done." in json.dumps(sent[n][-2:]) for n in changed)  # at a user's turn


@pytest.mark.slow
@each(
    hosts.own_loop_anthropic,
    hosts.langchain_anthropic,
    hosts.pydantic_anthropic,
    hosts.own_loop_responses,
    hosts.openai_agents_responses,
)
def test_a_pasted_image_leaves_and_is_recalled_as_an_image(session, host, compactions):
    from pydantic_ai import BinaryContent

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    prompt = [says("See this."), image]
    if host is hosts.pydantic_anthropic:
        prompt = ["See this.", BinaryContent(base64.b64decode(PNG), media_type="image/png")]
    elif host in hosts.WITH_OPENAI:
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}
        prompt = [{"type": "input_text", "text": "See this."}, image]
        if host is hosts.openai_agents_responses:
            prompt = [{"role": "user", "content": prompt}]
    session.say(prompt)
    session.work(range(6))
    assert PNG not in json.dumps(session.sent[-1])
    assert "See this." in json.dumps(session.sent[-1])
    done = compactions[0]
    id = next(
        entry.id for entry in done.archive.contents(done.conversation) if entry.kind == "media"
    )
    assert session.use("recall", query=id) == [image]


@pytest.mark.slow
@each(hosts.langchain_anthropic, hosts.pydantic_anthropic, hosts.openai_agents_responses)
def test_a_long_round_of_calls_is_compacted_before_the_window_overflows(session, compactions):
    pairs = ([calls("read_file", path=f"{stem}{n}.py") for stem in ("a", "b")] for n in range(7))
    session.say("Read them all.", *pairs)
    assert [20_000 < done.stats.tokens_before < 27_000 for done in compactions] == [True]
    assert "[jevfold " in json.dumps(session.sent[-1])
    assert "b6_step_59" in json.dumps(session.sent[-1][-1])


def test_a_chat_without_calls_that_opens_with_a_system_prompt_is_compacted(small, compactions):
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
    from pydantic_ai import ModelRequest, ModelResponse, SystemPromptPart, TextPart

    from jevfold.frameworks import bridge, langchain, pydantic_ai

    chain, typed = [SystemMessage("Be kind.")], [ModelRequest([SystemPromptPart("Be kind.")])]
    for n in range(8):
        chain += [HumanMessage("Tell me more."), AIMessage(source(f"said{n}"))]
        typed += [ModelRequest.user_text_prompt("More."), ModelResponse([TextPart(chain[-1].text)])]
    for module, history in (langchain, chain), (pydantic_ai, typed):
        sent = bridge.prepared(small(), history[:-1], module.__name__, module.ADAPTER)
        assert sent[0] is history[0]
        assert "[jevfold " in repr(sent)
    assert len(compactions) == 2


@pytest.mark.slow
@each(hosts.langchain_anthropic, hosts.pydantic_anthropic, hosts.openai_agents_responses)
def test_a_break_that_outlasts_the_cache_brings_a_compaction(host, small, compactions, wait_days):
    session = Session(host, small(window_tokens=60_000, trigger_tokens=50_000))
    session.work(range(18))
    assert compactions == []
    wait_days(1)
    session.say("Back.")
    session.close()
    assert len(compactions) == 1
