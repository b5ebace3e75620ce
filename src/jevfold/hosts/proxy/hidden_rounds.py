"""Put the rounds that the proxy answered back into a history from the client, which never saw them.

The model must find its conversation as it left it: for what it recalled, for the prompt cache, and
for the signatures of its thinking. Each record is stored among the conversation's plans, under the
history that came before the reply.
"""

import hashlib
import json
from collections.abc import Collection
from itertools import takewhile
from typing import Any

from jevfold.archive import PlanStore
from jevfold.core.view import Call, Text, Voice
from jevfold.formats.recognition import view_of
from jevfold.hosts.loop.fingerprints import Fingerprints, as_blocks, copy_mark
from jevfold.hosts.loop.patches import length_of
from jevfold.hosts.proxy.apis import Api, is_from_the_model

_KIND = "rounds-"  # keys have three fields, like those of patches, which pass them over


class HiddenRounds:
    def __init__(self, store: PlanStore, conversation: str) -> None:
        self._store, self._conversation = store, conversation
        self._fingerprints = Fingerprints()
        self._records: dict[str, Any] = {}
        self._matches: set[tuple[str, str]] = set()
        """A record's key, and the fingerprint of a history that ends with its reply."""

    def keep(self, api: Api, history: list[Any], rounds: list[Any], hidden_tool: str) -> None:
        """`rounds` are all the messages that the client saw as its one reply to `history`."""
        sign = _sign(api, rounds, hidden_tool)
        key = f"{_KIND}{sign}:{len(history)}:{self._fingerprints.of_prefixes(history)[-1]}"
        record = {"sign": sign, "messages": rounds}
        self._store.put_plan(self._conversation, key, json.dumps(record).encode())

    def restored(self, api: Api, history: list[Any], plan_keys: Collection[str]) -> list[Any]:
        keys = [k for k in plan_keys if k.startswith(_KIND) and length_of(k) < len(history)]
        if not keys:
            return history
        prefixes = self._fingerprints.of_prefixes(history)
        keys = [key for key in keys if key.endswith(f":{prefixes[length_of(key)]}")]
        if missing := set(keys) - self._records.keys():
            stored = self._store.get_plans(self._conversation, missing)
            self._records |= {key: json.loads(record) for key, record in stored.items()}
        whole: list[Any] = []
        done = 0
        for key in sorted(keys, key=length_of):
            at, record = length_of(key), self._records[key]
            reply = list(takewhile(is_from_the_model, history[at:]))
            match = key, prefixes[at + len(reply)]
            if at >= done and reply and (match in self._matches or _is_same(api, reply, record)):
                self._matches.add(match)
                _join(whole, history[done:at])
                whole += _marked_like(reply[-1], record["messages"])
                done = at + len(reply)
        _join(whole, history[done:])
        return whole


def _is_same(api: Api, reply: list[Any], record: Any) -> bool:
    """Another reply may have been asked for, or the client may have edited this one."""
    referred = {item["id"] for item in reply if item.get("type") == "item_reference"}
    is_referred_to = any(item.get("id") in referred for item in record["messages"])
    return is_referred_to or _sign(api, reply) == record["sign"]


def _sign(api: Api, messages: list[Any], hidden_tool: str = "") -> str:
    """What a reply is known by, however a client has reshaped it: its words and its calls."""
    parts = view_of(messages, api.format).parts
    words = "".join(p.text for p in parts if isinstance(p, Text) and p.voice is Voice.ASSISTANT)
    calls = [part.id for part in parts if isinstance(part, Call) and part.tool != hidden_tool]
    return hashlib.sha256(json.dumps(["".join(words.split()), calls]).encode()).hexdigest()[:16]


def _marked_like(source: Any, messages: list[Any]) -> list[Any]:
    """The client's cache mark stays at the end of the reply."""
    *earlier, last = messages
    if isinstance(last.get("content"), list):
        last = last | {"content": [dict(block) for block in last["content"]]}
        copy_mark(source, last)
    return [*earlier, last]


def _join(whole: list[Any], more: list[Any]) -> None:
    """Anthropic wants all the results of one reply in one message: ours and the client's."""
    if whole and more and whole[-1].get("role") == more[0].get("role") == "user":
        content = whole.pop()["content"] + as_blocks(more[0]["content"])
        more = [more[0] | {"content": content}, *more[1:]]
    whole += more
