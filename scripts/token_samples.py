"""Texts of each kind for calibrating the token estimate, in two halves that share no source."""

import base64
import gettext
import json
import random
import re
import string
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from jevfold.replay.history import read_stretches
from jevfold.replay.text import Message, all_blocks, text_of

Samples = dict[str, list[str]]

LANGUAGES = {
    "Chinese": ["zh_CN"],
    "Chinese, traditional": ["zh_TW"],
    "Japanese": ["ja"],
    "Korean": ["ko"],
    "Cyrillic": ["ru", "uk", "bg"],
    "European languages": ["de", "fr", "es", "pt_BR", "it", "pl", "tr", "cs"],
    "other scripts": ["el", "ar", "he", "hi", "th", "vi", "ta", "ka"],
}
CODE_SUFFIXES = {".py", ".ts", ".tsx", ".js", ".go", ".rs", ".java", ".c", ".sh", ".rb", ".swift"}
GUTTER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
TIME = re.compile(r"\d\d:\d\d:\d\d")
LOCAL_NAME = re.compile(r"(?<![.\w])(?!return|const|function|this|else|null)[A-Za-z_]\w{3,}")
PIECE_CHARS = 300


def gather(transcripts: Path, locales: Path) -> tuple[Samples, Samples]:
    """Pieces to calibrate on, and pieces to check on from other owners, catalogues and seeds."""
    halves: tuple[Samples, Samples] = (defaultdict(list), defaultdict(list))

    def add(source: str, texts: Iterable[tuple[str, str]]) -> None:
        held_out = zlib.crc32(source.encode()) % 3 == 0
        for kind, text in texts:
            halves[held_out][kind] += pieces(text)

    for stretch in read_stretches(transcripts):
        add(stretch.owner, conversation_texts(stretch.messages))
    for kind, languages in LANGUAGES.items():
        for language in languages:
            for path in sorted((locales / language).glob("LC_MESSAGES/*.mo")):
                if not path.name.startswith("iso"):  # lists of names, not sentences
                    add(path.name, [(kind, translations(path))])
    for seed, half in enumerate(halves):
        rng = random.Random(seed)
        for kind, generate in GENERATORS.items():
            half[kind] = [generate(rng) for _ in range(600)]
    return halves


def pieces(text: str) -> Iterator[str]:
    """Runs of whole lines, of about PIECE_CHARS characters."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + PIECE_CHARS)
        end = min(len(text) if end < 0 else end, start + 5 * PIECE_CHARS)
        yield text[start:end]
        start = end + 1


def conversation_texts(messages: list[Message]) -> Iterator[tuple[str, str]]:
    calls = {}
    for block in all_blocks(messages):
        text = text_of(block)
        if block["type"] == "text":
            yield "prose", "\n".join(line for line in text.split("\n") if is_sentence(line))
            yield "chat", text
        elif block["type"] == "tool_use":
            calls[block["id"]] = block
            if block["name"] == "Bash":
                yield "commands", text
            if len(text) < PIECE_CHARS:
                yield "JSON, one line", json.dumps(block, separators=(",", ":"))
                yield "JSON, one line", json.dumps(block["input"])
        else:
            yield from result_texts(calls[block["tool_use_id"]], text)


def is_sentence(line: str) -> bool:
    return len(line) > 80 and sum(map(line.count, "`*|/_<{")) < 2 and line.isascii()


def result_texts(call: Message, text: str) -> Iterator[tuple[str, str]]:
    suffix = Path(str(call["input"].get("file_path", ""))).suffix
    if call["name"] == "Read" and suffix in CODE_SUFFIXES:
        yield "numbered code", text
        yield "numbered code", GUTTER.sub(lambda number: number[0][:-1].strip() + "\t", text)
        yield "code", GUTTER.sub("", text)
        yield "minified code", minified(GUTTER.sub("", text))
    elif call["name"] == "Read" and suffix in (".md", ".json"):
        yield "Markdown" if suffix == ".md" else "JSON", GUTTER.sub("", text)
    elif text.startswith(("{", "[\n", "[{")):
        yield "JSON", text
    elif text.count("rw-r") > 3:
        yield "ls -l", text
    elif len(TIME.findall(text)) > 5:
        yield "logs", text
    else:
        yield "other tool output", text


def minified(code: str) -> str:
    """Roughly what a minifier leaves: no comments, no optional spaces, one-letter locals."""
    code = re.sub(r"(?m)^\s*(//|#|/?\*).*", "", code)
    code = LOCAL_NAME.sub(lambda name: "etnrisoa"[len(name[0]) % 8], code)
    return re.sub(r"\s+(?=\W)|(?<=\W)\s+", "", code)


def translations(path: Path) -> str:
    with path.open("rb") as file:
        try:
            catalogue = vars(gettext.GNUTranslations(file))["_catalog"]
        except (ValueError, IndexError):  # some catalogues have a header that gettext refuses
            return ""
    return "\n".join(text for key, text in catalogue.items() if key and len(text) > 12)


def hashes(rng: random.Random) -> str:
    size = rng.choice([4, 16, 20, 32, 64])
    text = rng.choice("\n\n ").join(rng.randbytes(size).hex() for _ in range(128 // size))
    return text.upper() if rng.random() < 0.15 else text


def encoded(rng: random.Random) -> str:
    record = json.dumps({"id": rng.getrandbits(40), "value": numbers(rng)[:40], "ok": True})
    data = rng.randbytes(200) if rng.random() < 0.85 else record.encode()
    encode = rng.choice([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
    return encode(data).decode().strip()


def uuids(rng: random.Random) -> str:
    return "\n".join(str(uuid.UUID(int=rng.getrandbits(128), version=4)) for _ in range(6))


def numbers(rng: random.Random) -> str:
    values = (
        round(rng.uniform(-1, 9) * 10 ** rng.randrange(6), rng.randrange(5)) for _ in "." * 30
    )
    return rng.choice([",", ", ", " ", "\t", "\n"]).join(f"{value:.10g}" for value in values)


def emoji(rng: random.Random) -> str:
    points = [*range(0x1F300, 0x1F650), *range(0x1F680, 0x1F6C0), *range(0x1F910, 0x1F9E0)]
    usual = [*"✅❌🎉🚀🔥👍😀😂🙏✨🐛📝💡", "⚠️", "❤️"]
    found = (rng.choice(usual) if rng.random() < 0.5 else chr(rng.choice(points)) for _ in "." * 30)
    return rng.choice(["", " "]).join(found)


def runs(rng: random.Random) -> str:
    return rng.choice(string.punctuation + "0AXxaf\t\n\0─━═█\ufffd") * rng.randrange(40, 400)


def spaces(rng: random.Random) -> str:
    return " " * rng.randrange(200, 2000)


GENERATORS: dict[str, Callable[[random.Random], str]] = {
    "hashes": hashes,
    "base64": encoded,
    "UUIDs": uuids,
    "numbers": numbers,
    "emoji": emoji,
    "runs of one character": runs,
    "runs of spaces": spaces,
}
