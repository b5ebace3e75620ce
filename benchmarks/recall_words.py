"""Measure how often recall by words shows a passage that the agent really went on to need.

    python benchmarks/recall_words.py CASES --from FOLDER   # make the cases, and measure
    python benchmarks/recall_words.py CASES                 # measure again, as with other code

Each conversation is cut as `jevfold replay` cuts it, and compacted with the default settings. A
case is a need from after the cut that left the view. Up to five of each kind count for each cut.

    kind    the query                          found if one hit's heading or excerpts show
    names   the name                           the name
    lines   the line's two longest words       the whole line
    edits   the passage's two longest words    a line of it with such a word, in a copy that has
                                               the whole passage, so that the edit would succeed

"marked" counts the finds that are called out of date, which for an edit is most likely wrong.
The needs are real, but the recorded agents had no recall tool, so the queries are made up by these
rules. The owners are split in two by a hash of their names: tune on one half only.
"""

import argparse
import gzip
import json
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import jevfold
from jevfold.recalling import Hit, find
from jevfold.recalling.hits import describe, label
from jevfold.replay import KINDS, common_strings, cuts, read_stretches
from jevfold.replay.text import plain

CONVERSATION = "replayed"
NEEDS_OF_A_KIND = 5
COLUMNS = ("first", "three", "any", "marked")
HALVES = ("tuning", "unseen")


def cases_in(folder: Path) -> Iterator[dict]:
    common = common_strings(read_stretches(folder))
    for stretch in read_stretches(folder):
        for cut in cuts(stretch.messages, common, max_cuts=2, spacing=80):
            archive = jevfold.MemoryArchive()
            view = jevfold.compact(cut.history, conversation=CONVERSATION, archive=archive).messages
            ids = [entry.id for entry in archive.contents(CONVERSATION)]
            held = archive.get(CONVERSATION, ids)
            needs = {
                kind: random.Random(0).sample(missed, min(len(missed), NEEDS_OF_A_KIND))
                for kind, missed in cut.missed(view).items()
            }
            yield {"owner": stretch.owner, "originals": [held[id] for id in ids], "needs": needs}


def words_for(kind: str, need: str) -> list[str]:
    words = list(dict.fromkeys(re.findall(r"\w+", need)))
    longest = sorted(words, key=len, reverse=True)[:2]
    return [need] if kind == "names" else [word for word in words if word in longest]


def shows(hit: Hit, text: str, kind: str, need: str) -> bool:
    shown = "\n".join(plain(excerpt.text) for excerpt in hit.excerpts)
    if kind != "edits":
        return need in shown or need in label(hit.source)
    words = words_for(kind, need)
    telling = (line for line in need.split("\n") if any(word in line for word in words))
    return any(line in shown for line in telling) and need in plain(text)


def measure(case: dict, counts: dict[str, Counter]) -> None:
    archive = jevfold.MemoryArchive()
    archive.put(CONVERSATION, [jevfold.Original(*fields) for fields in case["originals"]])
    archive.index(CONVERSATION)
    texts = {id: text for id, _, _, text, _ in case["originals"]}
    for kind, needs in case["needs"].items():
        for need in (need for need in needs if words_for(kind, need)):
            start = time.process_time()
            hits = find(archive, CONVERSATION, " ".join(words_for(kind, need)))
            count = counts[kind]
            count.update(cases=1, ms=(time.process_time() - start) * 1000)
            found = [shows(hit, texts[hit.id], kind, need) for hit in hits]
            count.update(first=any(found[:1]), three=any(found[:3]), any=any(found))
            if any(found):  # code from before the marks has no such field
                mark = getattr(hits[found.index(True)], "stale", "")
                count.update(marked=mark.startswith("out of date"))
            count.update(bytes=len(describe(hits).encode(errors="replace")))


def report(half: str, counts: dict[str, Counter]) -> None:
    counts["all"] = sum(counts.values(), Counter())
    for kind in (kind for kind in (*KINDS, "all") if counts[kind]["cases"]):
        count, cases = counts[kind], counts[kind]["cases"]
        shares = "".join(f"{count[key] / cases:>12.1%}" for key in COLUMNS)
        costs = f"{count['bytes'] / cases:>7.0f}{count['ms'] / cases:>8.1f}"
        print(f"{half:8}{kind:7}{cases:>5}{shares}{costs}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a file; it holds text from the conversations")
    parser.add_argument("--from", dest="folder", type=Path)
    parser.add_argument("--half", choices=HALVES, help="default: both")
    args = parser.parse_args()
    if args.folder:
        with gzip.open(args.cases, "wt", 1, "ascii") as file:
            file.writelines(f"{json.dumps(case)}\n" for case in cases_in(args.folder))
    counts: dict[str, dict[str, Counter]] = defaultdict(lambda: defaultdict(Counter))
    with gzip.open(args.cases, "rt") as file:
        for case in map(json.loads, file):
            half = HALVES[crc32(case["owner"].encode()) % 2]
            if args.half in (None, half):
                measure(case, counts[half])
    print("owners  kind   cases   first hit first three     any hit      marked  bytes  CPU ms")
    for half in sorted(counts):
        report(half, counts[half])


if __name__ == "__main__":
    main()
