import gzip
import json
import lzma
import re

import pytest

from jevfold import InputError, files
from jevfold.core.view import Edits
from rig.openai_messages import rollout
from rig.transcripts import Log

MESSAGES = [{"role": "user", "content": "Grüße, 日本語 🙂"}, {"role": "assistant", "content": "ok"}]


def transcript():
    log = Log()
    log.user(MESSAGES[0]["content"])
    log.says("ok")
    return log.records


def indented(text):
    return json.dumps(json.loads(text), indent=2)


TEXTS = {
    "messages": json.dumps(MESSAGES, indent=2, ensure_ascii=False),
    "request": json.dumps({"model": "m", "messages": MESSAGES, "tools": []}, ensure_ascii=False),
    "message-lines": "\n".join(json.dumps(m, ensure_ascii=False) for m in MESSAGES),
    "claude-code": "\n".join(json.dumps(r, ensure_ascii=False) for r in transcript()),
    "codex": rollout(*MESSAGES).decode(),
}
SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "joined files": lambda text: text.replace("}\n{", "}\n\ufeff{").encode("utf-8-sig"),
    "no newlines": lambda text: text.replace("}\n{", "}{").encode(),
    "jq": lambda text: "\n".join(map(indented, re.split(r"(?<=})\n(?={)", text))).encode(),
}


def rewritten(document):
    return document.render(document.view.apply(Edits()))


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize("saving", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, format, saving):
    (tmp_path / "in").write_bytes(SAVED_AS[saving](TEXTS[format]))
    document = files.load(tmp_path / "in")
    assert (document.format, document.warnings) == (format, ())
    assert document.view.parts[0].text == MESSAGES[0]["content"]
    assert rewritten(document) == rewritten(files.parse(TEXTS[format].encode()))


def test_a_transcript_gathered_into_one_list_stays_one_list():
    document = files.parse(json.dumps(transcript()).encode())
    assert (document.format, json.loads(rewritten(document))) == ("claude-code", transcript())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b'[{"role": "user",\n "content": ', "line 2 column"),
        (TEXTS["message-lines"].encode() + b'\n{"role": 1 2}', "line 3 column 12"),
        (b'{"model": "m"}', "expected a list of messages"),
        (b'{"messages": 3}', "must be a list"),
        (b"[" * 100_000, "nested"),
        (b"\x89PNG\r\n\x1a\n\xff", "UTF-8"),
        (TEXTS["claude-code"].encode("cp1252", "replace"), "UTF-8"),
        (TEXTS["messages"].encode("cp1252", "replace"), "UTF-8"),
        (lzma.compress(b"[]" * 999)[:-20], "ended before"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, data, cause):
    (tmp_path / "bad.json").write_bytes(data)
    with pytest.raises(InputError, match=rf"bad\.json.*{cause}"):
        files.load(tmp_path / "bad.json")


def test_the_size_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    (tmp_path / "in.gz").write_bytes(gzip.compress(b" " * 20_000 + b"[]"))
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        files.load(tmp_path / "in.gz")


@pytest.mark.parametrize(("name", "unpack"), [("o.gz", gzip.decompress), ("o.xz", lzma.decompress)])
def test_an_output_is_compressed_as_its_name_says(tmp_path, name, unpack):
    files.write(tmp_path / name, b"[]")
    assert unpack((tmp_path / name).read_bytes()) == b"[]"
    assert [path.name for path in tmp_path.iterdir()] == [name]
