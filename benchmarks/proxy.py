"""The delay that `jevfold proxy` adds between compactions, and 32 streams at once.

    python benchmarks/proxy.py [--tokens 150000] [--requests 20]

It needs the test extra. The proxy is a process of its own, before a scripted API on loopback that
does not parse what it gets. The history is that of agent_loop.py, and grows with each request.

Each request goes once straight to the API and once through the proxy, and the delay is the
median difference. CPU is the mean of all that the proxy's process uses, which a busy machine
disturbs less. The floor is the CPU time of `json.loads` and `json.dumps` of the request.
"Unfolded" has not been compacted. "Folded" was at half its size, and its model has recalled.
"""

import argparse
import json
import math
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from agent_loop import estimate, histories

from rig.fake_api import TOO_LONG, Reply, calls, says
from rig.http_server import proxying
from rig.openai_messages import as_chat, as_responses
from rig.upstream import PATHS, Raw, Upstream, answer, as_json, event

STREAMS, EVENTS, SECONDS_APART = 32, 100, 0.02
FORMS = {"messages": list, "chat": as_chat, "responses": as_responses}
ROOMY = ("--window-tokens", "10m", "--set", "pace=late")


def body_of(api: str, history: list[Any], **fields: Any) -> dict[str, Any]:
    messages = [item for message in history for item in FORMS[api]([message])]
    key = "input" if api == "responses" else "messages"
    return {"model": "m", "store": False, "tools": [{"name": "Read"}], key: messages, **fields}


def cpu_seconds(proxy: Any) -> float:
    """Linux alone gives it."""
    found = re.search(r"^process_cpu_seconds_total (.+)", proxy.get("/jevfold/metrics").text, re.M)
    return float(found[1]) if found else math.nan


def connect(url: str) -> HTTPConnection:
    return HTTPConnection(url.removeprefix("http://"))


def timed_post(connection: HTTPConnection, api: str, data: bytes) -> float:
    start = time.perf_counter()
    connection.request("POST", PATHS[api], data, {"x-jevfold-conversation": api})
    response = connection.getresponse()
    if response.read() and response.status != 200:
        sys.exit(f"a request was answered with {response.status}")
    return time.perf_counter() - start


def delays(api: str, history: list[Any], requests: int, is_folded: bool) -> str:
    """The timed requests are the last ones of the history."""
    with (
        Upstream() as upstream,
        tempfile.TemporaryDirectory() as home,
        proxying(Path(home), upstream.url, *ROOMY) as proxy,
    ):
        direct, through = connect(upstream.url), connect(proxy.url)
        upstream.default = as_json(answer(api, body_of(api, history[:1]), Reply([says("ok")]))[0])
        if is_folded:
            half = len(history) // 4 * 2 + 1
            opening = history[:half]
            upstream.script += [TOO_LONG, Reply([calls("recall", query="import")])]
            timed_post(through, api, json.dumps(body_of(api, opening)).encode())
            reply = [{"role": "assistant", "content": "ok"}, {"role": "user", "content": "Go on."}]
            history = opening + reply + history[half:]
        lengths = range(len(history) - 2 * requests, len(history) + 1, 2)
        first, *bodies = (json.dumps(body_of(api, history[:n])).encode() for n in lengths)
        timed_post(through, api, first)  # it is read whole
        floors, added, cpu_before = [], [], cpu_seconds(proxy)
        for data in bodies:
            start = time.thread_time()
            json.dumps(json.loads(data)).encode()
            floors.append(time.thread_time() - start)
            added.append(timed_post(through, api, data) - timed_post(direct, api, data))
            upstream.seen.clear()
        cpu = (cpu_seconds(proxy) - cpu_before) / requests
        upstream.shutdown()
    log = [json.loads(line) for line in proxy.log]
    if [at for at, line in enumerate(log) if "compactions" in line] != [0] * is_folded:
        sys.exit("a timed request was compacted, or the first was not")
    if any("fault" in line for line in log):
        sys.exit("a request went on unfolded")
    floor, delay = median(floors), median(added)
    cells = (f"{seconds * 1000:.1f} | {seconds / floor:.1f}x" for seconds in (delay, cpu))
    return f"{floor * 1000:.1f} | {' | '.join(cells)}"


def paced(body: dict[str, Any]) -> Raw:
    def events() -> Any:
        for number in range(EVENTS):
            time.sleep(SECONDS_APART)
            yield event({"type": "ping", "of": body["model"], "n": number, "at": time.time()})

    return Raw(events())


def streams(url: str, history: list[Any]) -> str:
    def read(number: int) -> list[tuple[dict[str, Any], float]]:
        api, connection = list(PATHS)[number % len(PATHS)], connect(url)
        data = json.dumps(body_of(api, history, model=str(number), stream=True))
        connection.request("POST", PATHS[api], data, {"x-jevfold-conversation": str(number)})
        lines = (line for line in connection.getresponse() if line.startswith(b"data:"))
        return [(json.loads(line[5:]), time.time()) for line in lines]

    with ThreadPoolExecutor(STREAMS) as pool:
        got = list(pool.map(read, range(STREAMS)))
    broken = sum([e["n"] for e, _ in stream] != list(range(EVENTS)) for stream in got)
    crossed = sum(e["of"] != str(number) for number, stream in enumerate(got) for e, _ in stream)
    lags = [(arrived - e["at"]) * 1000 for stream in got for e, arrived in stream]
    spread = f"{median(lags):.1f} | {quantiles(lags, n=100)[-1]:.1f} | {max(lags):.1f}"
    return f"{len(lags):,} | {broken} | {crossed} | {spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tokens", type=int, default=150_000)
    parser.add_argument("--requests", type=int, default=20)
    args = parser.parse_args()
    whole = histories(args.tokens // 1000 + 2 * args.requests)["own"]
    sizes = accumulate(estimate(str(message["content"])) for message in whole)
    middle = next(at for at, size in enumerate(sizes) if size >= args.tokens)
    history = whole[: (middle + args.requests) // 2 * 2 + 1]

    print("| API | History | Floor, ms | Delay, ms | Ratio | CPU, ms | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for api in PATHS:
        for state in ("unfolded", "folded"):
            print(f"| {api} | {state} | {delays(api, history, args.requests, state == 'folded')} |")

    print(f"\n| {STREAMS} streams | Events | Broken | Crossed | Lag, median ms | 99th | Most |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with Upstream() as upstream, tempfile.TemporaryDirectory() as home:
        upstream.default = paced
        print(f"| straight | {streams(upstream.url, history[:11])} |")
        with proxying(Path(home), upstream.url, *ROOMY) as proxy:
            print(f"| through the proxy | {streams(proxy.url, history[:11])} |")
        upstream.shutdown()


if __name__ == "__main__":
    main()
