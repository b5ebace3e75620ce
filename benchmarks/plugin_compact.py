"""Time `/compact` in the real Claude Code client, from sending the command to its result.

    python benchmarks/plugin_compact.py [--tokens 150000 1000000] [--runs 5]

It needs the `test` extra, and uses a scratch home and a scripted API on loopback. Each run starts
a new client and a new archive, so the wait includes starting Python. The floor is the client's own
`/compact`, in the same run, when its summary request is answered at once.
"""

import argparse
import statistics
import time

from plugin_sessions import past, saved, scratch_client


def wait(messages: list[dict], with_plugin: bool) -> tuple[float, str]:
    with scratch_client(with_plugin) as claude, claude.started("--resume", saved(claude, messages)):
        claude.say("/cost")  # the client has started once it has answered
        start = time.perf_counter()
        claude.say("/compact")
        seconds = time.perf_counter() - start
        if bool(claude.api.summaries) == with_plugin:
            raise SystemExit(f"the wrong compaction ran: {claude.notices()}")
        return seconds, "".join(claude.notices())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[150_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    for tokens in args.tokens:
        messages = past(tokens)
        runs = [(wait(messages, True), wait(messages, False)) for _ in range(args.runs)]
        folded = [seconds for (seconds, _), _ in runs]
        floor = statistics.median(seconds for _, (seconds, _) in runs)
        print(
            f"{tokens:,} tokens, {len(messages):,} messages: {statistics.median(folded):.2f} s "
            f"({min(folded):.2f} to {max(folded):.2f}); floor {floor:.2f} s\n  {runs[0][0][1]}"
        )


if __name__ == "__main__":
    main()
