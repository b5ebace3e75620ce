"""Damaged input is compacted or refused, and never crashes. JEVFOLD_FUZZ_ROUNDS runs it longer."""

import copy
import gzip
import json
import lzma
import os
import random

import pytest
from core.test_tools import SCRIPTS
from formats.test_responses import BUILT_IN, SEARCH

from jevfold import InputError, MemoryArchive, files
from jevfold.core import markers
from jevfold.core.agents.tools import action_of, replaced_texts
from jevfold.core.options import Options
from jevfold.core.view import Edits
from jevfold.session import engine
from rig import openai_messages as building
from rig.transcripts import Log

ROUNDS = int(os.environ.get("JEVFOLD_FUZZ_ROUNDS", "150"))
TEXT = "def total(price):\n    return price * 2\n" * 12
ODD = [None, True, 0, -1, 1.5, "", " ", "\ud800", "\0", [], {}, [[]], [{}], [None], {"type": []}]
FOLD = "[jevfold 0123456789: 3 of 9 lines of content]\n[1-2]\na\nb\n[7 part]\nc"


def transcript():
    log = Log()
    first = log.user("Go.")
    log.boundary(preservedMessages={"anchorUuid": "row-2", "uuids": [first]}, preservedSegment={})
    log.user("Summary.", isCompactSummary=True)
    log.block({"type": "thinking", "thinking": "Hm.", "signature": "s"}, "m")
    log.call("a", "m", "Write", {"file_path": "a.py", "content": TEXT})
    fork = log.call("b", "m")
    log.result("a", TEXT)
    log.result("b", [{"type": "text", "text": TEXT}], parent=fork)
    log.attach("queued_command", prompt=[{"type": "text", "text": "Also this."}], origin={})
    log.attach("file", filename="a.png", content={"file": {"base64": building.PNG}})
    log.row("attachment", attachment={"type": "directory"}, rendered=[{"content": TEXT}])
    log.user(TEXT, isMeta=True)
    log.says("Done.")
    return [*log.records, {"type": "last-prompt", "explicit": True, "leafUuid": log.leaf}]


def shortened(value):
    return json.loads(json.dumps(value), object_hook=_cut)


def _cut(fields):
    return {key: item[:400] if isinstance(item, str) else item for key, item in fields.items()}


PICTURE = {"type": "input_image", "image_url": building.PICTURE}
ITEMS = shortened(
    [
        building.user([PICTURE]),
        *building.responses_work(2),
        *(item for pair in BUILT_IN.values() for item in pair),
        building.reasoning("rs"),
        SEARCH,
        building.call("v", "shell", command=["bash", "-lc", TEXT]),
        building.output("v", [PICTURE]),
    ]
)
COMPACTED = {"type": "compacted", "payload": {"replacement_history": ITEMS[:5]}}
ROLLBACK = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
ROLLOUT = building.rollout(COMPACTED, building.typed("No."), ROLLBACK, *ITEMS[5:])
ANTHROPIC = [record["message"] for record in transcript() if "message" in record]
SAMPLES = {
    "anthropic": ANTHROPIC,
    "chat": shortened([*building.as_chat(ANTHROPIC), *building.chat_work(2)]),
    "responses": ITEMS,
    "claude-code": transcript(),
    "codex": [json.loads(line) for line in ROLLOUT.splitlines()],
}


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutated(sample, rng):
    """Some values are removed, made odd, or swapped for others of the same sample."""
    sample = copy.deepcopy(sample)
    for _ in range(rng.randint(1, 4)):
        (holder, key), (other, other_key) = rng.choices(list(places(sample)), k=2)
        namesakes = [h[k] for h, k in places(sample) if k == key]
        choice = rng.random()
        if choice < 0.25:
            del holder[key]
        else:
            pool = ODD if choice < 0.55 else namesakes if choice < 0.9 else [other[other_key], FOLD]
            holder[key] = copy.deepcopy(rng.choice(pool))
    return sample


def garbled(data, rng):
    for _ in range(rng.randint(1, 3)):
        start, source = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        insert = rng.choice([b"", rng.randbytes(2), b"\n", data[source : source + 40]])
        data = data[:start] + insert + data[start + rng.choice([0, 1, 30]) :]
    return data


def is_compacted(path, data, rng):
    path.write_bytes(data)
    try:
        document = files.convert(files.load(path), rng.choice([None, None, *files.TARGETS]))
    except InputError:
        return False
    archive, view = MemoryArchive(), document.view
    plan = engine.plan(view, Options(target_tokens=rng.choice([60, 600])), archive, "it")
    data = document.render(engine.commit(view, plan, archive, "it"))
    if view.parts:
        files.parse(data).view.apply(Edits())
    return True


def as_file(format, records):
    is_log = format in ("claude-code", "codex")
    return ("\n".join(map(json.dumps, records)) if is_log else json.dumps(records)).encode()


@pytest.mark.slow
@pytest.mark.parametrize("format", SAMPLES)
def test_odd_values(tmp_path, format):
    compacted = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        data = as_file(format, mutated(SAMPLES[format], rng))
        compacted += is_compacted(tmp_path / "in", data, rng)
    assert compacted > ROUNDS / 5


@pytest.mark.slow
@pytest.mark.parametrize("format", SAMPLES)
def test_garbled_bytes(tmp_path, format):
    data = as_file(format, SAMPLES[format])
    forms = [data, data, data.decode().encode("utf-16"), gzip.compress(data), lzma.compress(data)]
    rngs = map(random.Random, range(ROUNDS // 2))
    outcomes = {is_compacted(tmp_path / "in", garbled(r.choice(forms), r), r) for r in rngs}
    assert outcomes == {True, False}


def test_garbled_scripts_and_folds():
    texts = [FOLD, *(script for script, _, _ in SCRIPTS)]
    for rng in map(random.Random, range(ROUNDS * 20)):
        text = garbled(" ".join(rng.choices(texts, k=2)).encode(), rng).decode(errors="replace")
        arguments = {"command": rng.choice([text, text.split(" "), *ODD]), "input": text}
        assert isinstance(action_of(rng.choice(["bash", "apply_patch"]), arguments).path, str)
        assert all(replaced_texts("bash", arguments))
        found = markers.read_fold(text)
        assert found is None or found[0].id in text
