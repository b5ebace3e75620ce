"""Time what the plugin adds to a prompt and to a tool call after a compaction, in the real client.

    python benchmarks/plugin_prompt.py [--tokens 350000] [--runs 5]

It needs the `test` extra, and uses a scratch home and a scripted API on loopback. A prompt is timed
until its request reaches the API, and a call from one request to the next. The control is the same
compacted conversation with the plugin uninstalled. Only the first prompt after `/compact` has no
such twin, so its control has the plugin, with automatic recall off.
"""

import argparse
import re
import statistics
import time
from collections import defaultdict

from plugin_sessions import ClaudeCode, Reply, calls, past, saved, says, scratch_client

from jevfold.session import auto_recall

REPEATS = 5
Times = dict[str, list[float]]


def arrivals(claude: ClaudeCode, prompt: str, *contents: dict) -> list[float]:
    times: list[float] = []

    def noting(content: dict):
        return lambda _: times.append(time.perf_counter()) or Reply([content])

    claude.say(prompt, *map(noting, [*contents, says("ok")]))
    return times


def prompt_time(claude: ClaudeCode, prompt: str) -> float:
    start = time.perf_counter()
    return arrivals(claude, prompt)[0] - start


def first_prompt(claude: ClaudeCode, messages: list[dict], name: str, times: Times) -> None:
    with claude.started("--resume", saved(claude, messages)):
        claude.say("/compact")
        times["First prompt after /compact"].append(prompt_time(claude, f"What of {name}?"))


def resumed(claude: ClaudeCode, session: str, names: list[str], times: Times) -> None:
    file, start = claude.write("small.txt", "small"), time.perf_counter()
    with claude.started("--resume", session, "--fork-session"):
        claude.say("/cost")
        times["Starting the client with --resume"].append(time.perf_counter() - start)
        times["First prompt after that"].append(prompt_time(claude, f"What of {names[0]}?"))
        for name in names[1:]:
            times["Prompt that names something"].append(prompt_time(claude, f"What of {name}?"))
            times["Prompt that names nothing"].append(prompt_time(claude, "Go on."))
            before, after = arrivals(claude, "Go on.", calls("Read", file_path=file))
            times["Ordinary call"].append(after - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=350_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    messages = past(args.tokens)
    plugged, control, quoted = defaultdict(list), defaultdict(list), 0
    for _ in range(args.runs):
        with scratch_client(with_plugin=True) as claude:
            claude.env["JEVFOLD_PLUGIN_AUTO_RECALL"] = "off"
            first_prompt(claude, messages, "some_name", control)
            del claude.env["JEVFOLD_PLUGIN_AUTO_RECALL"]
            defined, sent = re.findall(r"def ([a-z]+_\w{6,})", str(messages)), claude.last_sent()
            first, *names = [name for name in dict.fromkeys(defined) if name not in sent]
            first_prompt(claude, messages, first, plugged)
            session, names = claude.conversation_id, names[: REPEATS + 1]
            resumed(claude, session, names, plugged)
            quoted += sum(map(auto_recall.is_suggestion, claude.last_sent().split("What of ")[1:]))
            claude.run("jevfold", "uninstall")
            resumed(claude, session, names, control)
    print(f"{'Medians, in ms':<36}{'plugin':>8}{'control':>9}{'added':>8}")
    for step in plugged:
        ours, theirs = (1000 * statistics.median(times[step]) for times in (plugged, control))
        print(f"{step:<36}{ours:>8.0f}{theirs:>9.0f}{ours - theirs:>8.0f}")
    print(f"A quote came in time for {quoted} of {args.runs * (REPEATS + 2)} prompts with a name.")


if __name__ == "__main__":
    main()
