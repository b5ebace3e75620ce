"""The official Python SDKs, through a real proxy, to a scripted API."""

import json

import anthropic
import openai
import pytest

from jevfold import Compactor
from jevfold.hosts.proxy.folding import MOST_RECALL_ROUNDS
from jevfold.hosts.proxy.rejections import cause_of, window_in
from jevfold.hosts.tally import all_not_sent
from rig.fake_api import TOO_LONG, Reply, calls, says, thinks
from rig.http_server import proxying
from rig.sdk_agents import AGENTS, MessagesAgent, ResponsesAgent, reading
from rig.upstream import Raw, as_json, event, history_of
from rig.work import folded_name, id_in, source, user

pytestmark = pytest.mark.slow

API_ERRORS = (anthropic.APIError, openai.APIError)


def sent(upstream):
    return json.dumps(history_of(upstream.requests[-1]))


def newest(upstream):
    return json.dumps(history_of(upstream.requests[-1])[-1])


def tool_names(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", ())]


def recalling(query, *before, tool="recall"):
    return Reply([thinks("I need more."), *before, calls(tool, query=query)])


def recalled(agent, query):
    agent.say("And then?", recalling(query), Reply([says("Seen.")]))
    return newest(agent.upstream)


def test_a_long_conversation_is_folded_rarely_and_its_tools_never_change(agent, upstream):
    agent.work(8)
    assert 2 <= upstream.prefix_changes() <= 4 < len(upstream.requests) / 5
    assert len(sent(upstream)) < len(json.dumps(agent.history, default=str)) / 2
    assert {tuple(tool_names(body)) for body in upstream.requests} == {("Read", "recall")}


def test_the_proxy_answers_recall_and_the_client_sees_one_reply(agent, upstream):
    agent.work(3)
    agent.say("Go on.")
    name, before = folded_name(sent(upstream), "part0a"), upstream.prefix_changes()
    said = agent.say(
        "What was there?",
        recalling(name, says("Let me look.")),
        lambda body: recalling(id_in(newest(upstream))),
        Reply([thinks("Now I know."), says("Found it.")]),
    )
    assert json.dumps(source("part0a"))[1:-1] in newest(upstream)
    assert said.replace("\n", "") == "Let me look.Found it."
    usage = agent.reply.usage.model_dump()
    assert (usage.get("output_tokens") or usage["completion_tokens"]) == 3 * 5
    agent.say("Thanks.")
    assert "recall" not in agent.called
    assert upstream.prefix_changes() == before, (
        "the model finds the rounds that the client never saw"
    )


def test_a_recall_beside_the_clients_own_call_is_answered_with_it(agent, upstream):
    agent.work(3)
    agent.say("Go on.")
    name, before = folded_name(sent(upstream), "part0a"), upstream.prefix_changes()
    both = Reply([thinks("Both."), calls("recall", query=name), calls("Read", file_path="new.py")])
    agent.say("Compare them.", both, Reply([thinks("Yes."), says("Alike.")]))
    assert name in sent(upstream) and "new_step_59" in sent(upstream)
    agent.say("Thanks.")
    assert "recall" not in agent.called and upstream.prefix_changes() == before


def test_a_reply_that_the_client_edited_is_not_put_back(http, upstream):
    agent = MessagesAgent(http.url, upstream)
    agent.say("Tell me the code.", recalling("code"), Reply([says("It is 4711.")]))
    agent.history[-1] = {"role": "assistant", "content": "It is secret."}
    agent.say("Thanks.")
    assert "4711" not in sent(upstream)


def test_a_model_that_only_recalls_is_stopped(agent, upstream):
    upstream.default = lambda body: (
        Reply([says("Enough.")]) if "tool_choice" in body else recalling("anything")
    )
    assert agent.say("Look.") == "Enough."
    assert len(upstream.requests) == MOST_RECALL_ROUNDS + 1


def test_an_error_after_a_recall_reaches_the_client(agent):
    overloaded = as_json({"error": {"type": "overloaded_error", "message": "Overloaded"}}, 529)
    with pytest.raises((*API_ERRORS, RuntimeError)) as raised:
        agent.say("Look.", recalling("anything"), overloaded)
    # This SDK's stream helper reports any failed response in its own words.
    assert "Overloaded" in str(raised.value) or "response.completed" in str(raised.value)


def test_the_prefix_and_the_hidden_rounds_survive_a_restart(api, start, upstream):
    with start() as first:
        agent = AGENTS[api](first.url, upstream)
        agent.work(4)
        name = folded_name(sent(upstream), "part0a")
        assert name in recalled(agent, name)
    before = upstream.prefix_changes()
    with start() as second:
        agent.connect(second.url)
        assert "part0b_step_41" in recalled(agent, "part0b_step_41")
    assert upstream.prefix_changes() == before > 0


def test_reported_usage_brings_the_compaction_forward(agent, upstream):
    agent.work(1)
    agent.say("Go on.", Reply([says("Done.")], context_tokens=9_000))
    agent.say("Go on.", Reply([says("Done.")], context_tokens=30_000))
    assert upstream.prefix_changes() == 0
    agent.say("Go on.")
    assert upstream.prefix_changes() == 1


def test_too_long_is_folded_and_tried_once_more(agent, upstream):
    agent.work(2)
    error = Reply([], error="This model's maximum context length is 8192 tokens.")
    assert agent.say("Go on.", error, Reply([says("It fits.")])) == "It fits."
    refused, second = upstream.seen[-2:]
    assert len(second.data) < len(refused.data) / 2
    agent.work(2, "more")
    assert max(len(seen.data) for seen in upstream.seen[-6:]) < len(refused.data), "it learned"

    count = len(upstream.requests)
    with pytest.raises(API_ERRORS, match="prompt is too long"):
        agent.say("Go on.", TOO_LONG, TOO_LONG, TOO_LONG)
    assert len(upstream.requests) <= count + 2


def test_too_long_inside_a_stream_is_tried_once_more(http, upstream):
    agent = ResponsesAgent(http.url, upstream, streams=True)
    agent.work(2)
    response = {"id": "resp_refused", "object": "response", "output": []}
    failed = response | {"error": {"code": "context_length_exceeded", "message": "Too much."}}
    stream = [
        event({"type": "response.created", "sequence_number": 0, "response": response}),
        event({"type": "response.failed", "sequence_number": 1, "response": failed}),
    ]
    assert agent.say("Go on.", Raw(stream), Reply([says("It fits.")])) == "It fits."
    assert len(upstream.seen[-1].data) < len(upstream.seen[-2].data) / 2


@pytest.mark.parametrize(
    ("error", "window"),
    [
        ("prompt is too long: 210000 tokens \\u003e 200000 maximum", 200_000),
        ("input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", 200_000),
        ("This model's maximum context length is 128000 tokens. You sent 130000", 128_000),
        ("Your input exceeds the context window of this model.", None),
        ('{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":8192}', 8192),
        ("count (1200000) exceeds the maximum number of tokens allowed (1048576)", 1_048_576),
    ],
)
def test_each_servers_words_for_too_long_are_known(error, window):
    assert cause_of(error) == "too long" and window_in(error) == window
    assert not cause_of("max_tokens: 64000 > 32000, which is the maximum allowed")


def test_thinking_that_a_new_key_made_stale_is_left_out_once(start, upstream):
    with start() as proxy:
        agent = MessagesAgent(proxy.url, upstream)
        agent.say("Look.", recalling("anything"), Reply([thinks("Seen."), says("Nothing.")]))
        renewed = MessagesAgent(proxy.url, upstream, key="sk-dummy-two")
        renewed.history = agent.history
        renewed.say("Go on.", Reply([]), *reading("one"))
    with start() as proxy:
        renewed.connect(proxy.url)
        renewed.say("Go on.")
    assert len(upstream.violations) == 1 and "different conversation" in upstream.violations.pop()
    assert "Seen." not in sent(upstream) and "That is all." in sent(upstream)


def test_a_request_without_tools_gets_recall_only_once_something_is_folded(agent, upstream):
    agent.has_tools = False
    for number in range(8):
        agent.say(f"Here is a file.\n{source(f'pasted{number}')}", *reading())
    assert tool_names(upstream.requests[1]) == []
    name = folded_name(sent(upstream), "pasted1")
    assert name in recalled(agent, name)


def test_a_lone_prompt_that_is_too_long_is_folded_and_can_be_recalled(http, upstream):
    agent = MessagesAgent(http.url, upstream)
    agent.has_tools = False
    agent.history = [user(f"Here is a file.\n{source(f'lone{n}')}") for n in range(4)]
    said = agent.say("Sum up.", TOO_LONG, recalling("lone1_step_41"), Reply([says("Seen.")]))
    assert said == "Seen." and "checked in lone1" in newest(upstream)


def test_what_was_not_sent_is_counted_for_doctor(start, upstream, tmp_path, monkeypatch):
    with start() as proxy:
        MessagesAgent(proxy.url, upstream).work(4)
    (made,) = (line for line in map(json.loads, proxy.log) if "compactions" in line)
    monkeypatch.setenv("JEVFOLD_HOME", str(tmp_path))
    assert all_not_sent() == 3 * (made["tokens_before"] - made["tokens_after"])


def test_the_clients_own_recall_tool_is_left_to_it(http, upstream):
    tools = [Compactor().recall_tool("anthropic")]
    upstream.script.append(recalling("anything"))
    body = {"model": "m", "tools": tools, "messages": [user("Look.")]}
    assert http.post("/v1/messages", json=body).json()["content"][-1]["name"] == "recall"
    assert upstream.requests == [body]


def test_a_plugins_recall_tool_does_not_stand_in_for_the_proxys(http, upstream):
    tools = [Compactor(recall_name="mcp__jevfold__recall").recall_tool("anthropic")]
    body = {"model": "m", "tools": tools, "messages": [user("Look.")]}
    http.post("/v1/messages", json=body, headers={"x-claude-code-session-id": "plugged"})
    assert tool_names(upstream.requests[-1]) == ["mcp__jevfold__recall", "recall"]


def test_another_tool_named_recall_keeps_its_name(http, upstream):
    tools = [{"name": "recall", "description": "Search your memories.", "input_schema": {}}]
    upstream.script.extend([recalling("x", tool="jevfold_recall"), recalling("my name")])
    body = {"model": "m", "tools": tools, "messages": [user("Who am I?")]}
    assert http.post("/v1/messages", json=body).json()["content"][-1]["input"] == {
        "query": "my name"
    }
    assert tool_names(upstream.requests[-1]) == ["recall", "jevfold_recall"]


def test_a_model_that_can_have_no_tool_gets_none(start, upstream):
    with start("--set", "recall_tool=") as proxy:
        MessagesAgent(proxy.url, upstream).work(4)
    assert upstream.prefix_changes() and tool_names(upstream.requests[-1]) == ["Read"]
    assert '"recall"' not in sent(upstream)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"headers": {"X-Jevfold-Conversation": "same"}}, {"key": "sk-dummy-two"}),
        ({"headers": {"X-Jevfold-Conversation": "a"}}, {"headers": {"thread-id": "b"}}),
        ({}, {}),
    ],
    ids=["credentials", "names", "unnamed"],
)
def test_one_conversation_cannot_recall_anothers(http, upstream, first, second):
    owner = MessagesAgent(http.url, upstream, **first)
    other = MessagesAgent(http.url, upstream, **first | second)
    owner.work(4, "secret")
    id = id_in(recalled(owner, "secret0a_step_41"))
    other.work(4)
    other.say(f"[jevfold {id}: 0 of 180 lines]")
    assert "order.total" not in recalled(other, id)
    assert "checked in secret" not in recalled(other, "secret0a_step_41")
    assert "secret0a_step_59" in recalled(owner, id)


def test_recall_goes_by_its_own_request_when_another_has_the_same_name(http, upstream):
    named = {"headers": {"session-id": "shared"}}
    main, helper = (MessagesAgent(http.url, upstream, **named) for _ in range(2))
    main.work(4, "main")
    helper.work(4, "side")

    def meanwhile(body):
        helper.say("Go on.")
        upstream.script.append(Reply([says("Seen.")]))
        return Reply([calls("recall", query=f"{stem}0a_step_41") for stem in ("main", "side")])

    main.say("Look.", meanwhile)
    assert "checked in main0a" in newest(upstream) and "checked in side" not in newest(upstream)


@pytest.mark.parametrize(("ttl", "compactions"), [("5m", 1), ("1h", 0)])
def test_a_cache_mark_says_when_the_cache_has_gone_cold(upstream, tmp_path, ttl, compactions):
    # Python runs this file as it starts. It lets the test move the proxy's clock.
    clock = "import os, time; time.time = lambda t=time.time: t() + 600 * os.path.exists('late')"
    (tmp_path / "sitecustomize.py").write_text(clock)
    with proxying(
        tmp_path, upstream.url, "--window-tokens", "40k", PYTHONPATH=str(tmp_path)
    ) as http:
        agent = MessagesAgent(http.url, upstream)
        agent.work(6)
        (tmp_path / "late").touch()
        mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}}
        agent.say([{"type": "text", "text": "I am back.", **mark}])
    assert upstream.prefix_changes() == compactions
