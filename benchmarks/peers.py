"""Compare jevfold with other compactors in hindsight, each at its own output size, cut by cut.

    python -m venv PEERS
    PEERS/bin/pip install cozempic cliffcompaction 'headroom-ai[code]' magika langchain
    python benchmarks/peers.py TRANSCRIPTS --cache FILE --peers PEERS/bin/python
    python benchmarks/peers.py TRANSCRIPTS --cache FILE    # again, jevfold's side alone

The peers run through their library calls only, in an empty home and with no network (Linux,
`unshare`). Never run their commands: some install hooks and call home. The cache holds their sizes
and scores, and no text. Size is all that is sent, prose included, so a peer that drops prose may
spend that room. jevfold gets its largest output within that size, and scores nothing without one.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import jevfold
from jevfold.replay import KINDS, Cut, common_strings, cuts, read_stretches
from jevfold.replay.text import Message, all_blocks, size_of, text_of
from jevfold.settings import Settings, override

CLOSE_ENOUGH = 0.98
SEARCH_STEPS = 7
QUIET = {"HEADROOM_BEACON": "off", "HEADROOM_OFFLINE": "1", "DO_NOT_TRACK": "1"}


class Measured(NamedTuple):
    """One output for one cut. `share` is its size over the history's."""

    size: int
    share: float
    changes_prose: bool
    kept: dict[str, float]


def size(messages: list[Message]) -> int:
    return sum(map(size_of, all_blocks(messages)))


def measure(cut: Cut, output: list[Message]) -> Measured:
    def prose(messages: list[Message]) -> list[str]:
        return [text_of(b).strip() for b in all_blocks(messages) if b["type"] == "text"]

    said, missed = "\0".join(prose(output)), cut.missed(output)
    return Measured(
        size(output),
        size(output) / size(cut.history),
        any(text not in said for text in prose(cut.history)),
        {kind: 1 - len(missed[kind]) / len(needs) for kind, needs in cut.needs.items() if needs},
    )


def key_of(cut: Cut) -> str:
    return hashlib.sha256(json.dumps([cut.history, cut.needs]).encode()).hexdigest()[:20]


def run_peers(python: str, cases: list[Cut]) -> Iterator[tuple[Cut, dict[str, Measured]]]:
    runner = Path(__file__).with_name("peer_runner.py").absolute()
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            ["unshare", "--map-root-user", "--net", Path(python).absolute(), "-B", runner],
            env={"HOME": home, "TMPDIR": home, "PATH": os.defpath, **QUIET},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as peers,
    ):
        for cut in cases:
            print(json.dumps(cut.history), file=peers.stdin, flush=True)
            answer = peers.stdout.readline() or sys.exit("the peers stopped; see above")
            yield cut, {name: measure(cut, output) for name, output in json.loads(answer).items()}


def run_jevfold(settings: Settings, cut: Cut, sizes: dict[str, int]) -> dict[str, Measured]:
    """A target is in tokens and a size in bytes, so each try narrows the search for all sizes."""
    compact = partial(jevfold.compact, cut.history, settings=settings)
    whole = compact(2 * size(cut.history), archive=jevfold.MemoryArchive())
    tried = {0: [], whole.stats.tokens_before: cut.history}
    bytes_at = {target: size(output) for target, output in tried.items()}
    found = {}
    for name, allowed in sizes.items():
        for step in range(SEARCH_STEPS + 1):
            low = max((t for t in tried if bytes_at[t] <= allowed), key=bytes_at.__getitem__)
            high = min((t for t in tried if t > low and bytes_at[t] > allowed), default=low)
            if bytes_at[low] >= CLOSE_ENOUGH * allowed or high - low < 2 or step == SEARCH_STEPS:
                break
            aim = allowed * (1 + CLOSE_ENOUGH) / 2
            way = (aim - bytes_at[low]) / (bytes_at[high] - bytes_at[low]) if step < 4 else 0.5
            target = max(low + 1, round(low + way * (high - low)))
            tried[target] = compact(target, archive=jevfold.MemoryArchive()).messages
            bytes_at[target] = size(tried[target])
        found[name] = measure(cut, tried[low])
    return found


def missed(results: list[Measured]) -> float:
    shares = ([one.kept[kind] for one in results if kind in one.kept] for kind in KINDS)
    return 100 - 100 * fmean(fmean(found) for found in shares if found)


def report(theirs: list[dict[str, Measured]], ours: list[dict[str, Measured]]) -> None:
    print(f"{len(ours)} cuts. Each pair of figures is the peer's, then jevfold's.\n")
    print("| Peer | Size left, % | Cuts with prose changed | Needs missed, % | Ratio | Misfits |")
    print("|---|---|---|---|---|---|")
    for name in theirs[0]:
        sides = [[results[name] for results in side] for side in (theirs, ours)]
        sizes = " / ".join(f"{100 * fmean(one.share for one in side):.1f}" for side in sides)
        prose = " / ".join(str(sum(one.changes_prose for one in side)) for side in sides)
        peer, own = map(missed, sides)
        ratio = f"{own / peer:.2f}" if peer else "-"
        misfits = sum(not one.size for one in sides[1])
        print(f"| {name} | {sizes} | {prose} | {peer:.1f} / {own:.1f} | {ratio} | {misfits} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("transcripts", type=Path, help="a folder of Claude Code transcripts")
    parser.add_argument("--cache", type=Path, required=True, help="a file outside the project")
    parser.add_argument("--peers", metavar="PYTHON", help="run them on cuts that the cache lacks")
    parser.add_argument("--only-peers", action="store_true", help="fill the cache, and stop")
    parser.add_argument("--owners", nargs="+", help="only these, such as those not fitted on")
    parser.add_argument("--model", help="the local judge's weights, if not the shipped ones")
    parser.add_argument("--every", type=int, default=1, help="every Nth cut: a noisy smoke test")
    parser.add_argument("--jobs", type=int, default=1, help="processes for jevfold's side")
    args = parser.parse_args()

    stretches = list(read_stretches(args.transcripts))
    common = common_strings(stretches)
    chosen = (s for s in stretches if not args.owners or s.owner in args.owners)
    cases = [cut for stretch in chosen for cut in cuts(stretch.messages, common)][:: args.every]
    if not cases:
        sys.exit("no transcript is long enough to be cut")
    keys = list(map(key_of, cases))
    cache: dict[str, Any] = json.loads(args.cache.read_bytes()) if args.cache.exists() else {}
    if lacking := [cut for cut, key in zip(cases, keys, strict=True) if key not in cache]:
        if not args.peers:
            sys.exit(f"{args.cache} lacks {len(lacking)} of {len(cases)} cuts; pass --peers")
        for cut, results in run_peers(args.peers, lacking):
            cache[key_of(cut)] = results
            args.cache.write_text(json.dumps(cache), encoding="utf-8")
    if args.only_peers:
        return
    theirs = [{name: Measured(*one) for name, one in cache[key].items()} for key in keys]
    sizes = [{name: one.size for name, one in results.items()} for results in theirs]
    settings = override(Settings(), {"local.model": args.model})
    with ProcessPoolExecutor(args.jobs) as pool:
        report(theirs, list(pool.map(partial(run_jevfold, settings), cases, sizes)))


if __name__ == "__main__":
    main()
