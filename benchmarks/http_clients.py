"""Sixteen concurrent clients of `jevfold serve`: errors, lost originals, and latency by size.

    pip install -e ".[serve]" && python benchmarks/http_clients.py

It starts its own server, on loopback and with a temporary archive. Every request holds different
text. Afterwards each archived result is recalled and compared with what was sent.
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

CLIENTS = 16
SMALL, MEDIUM, LARGE = 12, 120, 800  # calls in a history


class Job(NamedTuple):
    body: bytes
    outputs: dict[str, str]


class Done(NamedTuple):
    job: Job
    status: int
    data: bytes
    seconds: float


def job_of(calls, chance):
    history, outputs = [{"role": "user", "content": "Find out why the export fails."}], {}
    for step in range(calls):
        id, names = f"call{step}", [f"field_{chance.randrange(10**6)}" for _ in range(60)]
        outputs[id] = "\n".join(f"    {name} = read_column(row, {name!r})" for name in names)
        call = {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": f"{id}.py"}}
        result = {"type": "tool_result", "tool_use_id": id, "content": outputs[id]}
        history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    config = {"target_tokens": min(calls * 300, 60_000)}
    return Job(json.dumps({"history": history, "config": config}).encode(), outputs)


@contextmanager
def server():
    with tempfile.TemporaryDirectory() as home:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("JEVFOLD_")}
        environment |= {"JEVFOLD_HOME": home, "CLAUDE_CONFIG_DIR": home}
        command = [sys.executable, "-m", "jevfold", "serve", "--port", "0"]
        with subprocess.Popen(
            command, cwd=home, env=environment, stderr=subprocess.PIPE
        ) as process:
            try:
                yield int(re.search(rb"127\.0\.0\.1:(\d+)", process.stderr.readline())[1])
            finally:
                process.terminate()


def post(port, path, body):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", path, body, {"content-type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


def send(port, job):
    start = time.perf_counter()
    status, data = post(port, "/compact", job.body)
    return Done(job, status, data, time.perf_counter() - start)


def recalled(port, done):
    """For each archived result, whether it came back exactly."""
    reply = json.loads(done.data)
    matches = []
    for decision in reply["decisions"]:
        if decision["kind"] == "call" and decision["action"] != "keep":
            ids = [piece["id"] for piece in decision["archived"] if piece["name"] == "result"]
            asked = {"conversation": reply["conversation"], "query": "".join(ids)}
            text = json.loads(post(port, "/recall", json.dumps(asked))[1]).get("text")
            matches.append(text == done.job.outputs[decision["call_id"]])
    return matches


def report(port, name, results):
    """Prints a row, and returns the number of faults."""
    good = [done for done in results if done.status == 200]
    with ThreadPoolExecutor(CLIENTS) as pool:
        matches = [m for found in pool.map(lambda done: recalled(port, done), good) for m in found]
    times = [done.seconds * 1000 for done in results]
    tokens = json.loads(good[0].data)["stats"]["tokens_before"] if good else 0
    errors, lost = len(results) - len(good), matches.count(False)
    print(
        f"| {name} | {tokens:,} | {len(results)} | {statistics.median(times):,.0f} "
        f"| {max(times):,.0f} | {errors} | {lost} of {len(matches):,} |",
        flush=True,
    )
    return errors + lost


def main():
    chance, faults = random.Random(0), 0
    print("| Clients | Tokens | Requests | Median, ms | Slowest, ms | Errors | Originals lost |")
    print("|---|---|---|---|---|---|---|")
    with server() as port:

        def run(clients, jobs):
            with ThreadPoolExecutor(clients) as pool:
                return list(pool.map(lambda job: send(port, job), jobs))

        run(CLIENTS, [job_of(SMALL, chance) for _ in range(CLIENTS)])  # starts every worker
        for calls, alone, rounds in ((SMALL, 20, 8), (MEDIUM, 5, 2), (LARGE, 3, 1)):
            for clients, count in ((1, alone), (CLIENTS, CLIENTS * rounds)):
                jobs = [job_of(calls, chance) for _ in range(count)]
                faults += report(port, clients, run(clients, jobs))
        large = [job_of(LARGE, chance) for _ in range(4)]
        with ThreadPoolExecutor(1) as pool:
            background, beside = pool.submit(run, len(large), large), []
            while not background.done():
                beside.append(send(port, job_of(SMALL, chance)))
        faults += sum(done.status != 200 for done in background.result())
        faults += report(port, "1, beside 4 of the largest", beside)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
