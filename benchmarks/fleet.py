"""Many agent loops through `jevfold serve`: one replica, and three behind nginx with faults.

    python benchmarks/fleet.py [--conversations 200] [--turns 50]

It needs the `test` extra, PostgreSQL's server and nginx. Two tenants use the same conversation
names. Prints a Markdown table, and exits with 1 if an original was lost, a text crossed tenants,
or three replicas changed a prefix more often than one.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx2

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from jevfold.archive import store_at
from jevfold.core.original import original_of
from rig.http_server import serving
from rig.messages import assistant, code, step, user
from rig.postgres import Postgres

TOKENS = {"acme": "a" * 24, "globex": "g" * 24}
CLIENTS = 4
NGINX = """daemon off; pid {0}/pid; error_log {0}/errors; events {{}}
http {{ access_log off; client_max_body_size 0; client_body_temp_path {0}/body;
  client_body_buffer_size 4m; proxy_buffering off; proxy_temp_path {0}/proxy;
  upstream replicas {{ {1} }}
  server {{ listen 127.0.0.1:{2};
    location / {{ proxy_pass http://replicas; proxy_set_header Host $http_host; }} }} }}"""


class Outcome(NamedTuple):
    seconds: list[float]
    changes: int
    retries: int
    lost: int
    crossed: int


def output_of(tenant, name, turn):
    return code(f"{tenant}_{name}_{turn}", 40)


def converse(url, tenant, name, turns, on_turn):
    seconds, changes, retries, folded, crossed = [], 0, 0, {}, 0
    other = next(each for each in TOKENS if each != tenant)
    headers = {"authorization": f"Bearer {TOKENS[tenant]}"}

    def post(path, **body):
        nonlocal retries, crossed
        for _ in range(100):
            reply = client.post(path, json={"conversation": name, **body})
            if reply.status_code < 500:
                crossed += other in reply.text
                return reply.json()
            retries += 1
            time.sleep(0.2)
        raise RuntimeError(reply.text)

    with httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as client:
        history, sent = [], []
        for turn in range(turns):
            output = output_of(tenant, name, turn)
            work = step("Read", output, id=f"t{turn}", file_path=f"m{turn}.py")
            history += [user(f"Turn {turn}."), *work, assistant("Read."), user("Go on.")]
            start = time.perf_counter()
            before, sent = sent, post("/prepare", history=history, window_tokens=20_000)["messages"]
            seconds.append(time.perf_counter() - start)
            changes += sent[: len(before)] != before
            folded[original_of("result", "", output).id] = output
            on_turn()
        in_view = json.dumps(sent)
        gone = {id: text for id, text in folded.items() if json.dumps(text) not in in_view}
        lost = sum(post("/recall", query=id).get("text") != text for id, text in gone.items())
        post("/recall", query="part7")
    return Outcome(seconds, changes, retries, lost, crossed)


@contextmanager
def balanced(folder, replicas):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    servers = " ".join(f"server 127.0.0.1:{replica.base_url.port};" for replica in replicas)
    (folder / "nginx.conf").write_text(NGINX.format(folder, servers, port))
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([nginx, "-e", folder / "errors", "-c", folder / "nginx.conf"]) as process:
        time.sleep(0.5)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def run(archive, replica_count, args, prefix, database=None):
    """With a `database`, a replica is killed after a third, and that is restarted after two."""
    total, done, lock = args.conversations * args.turns, 0, threading.Lock()

    def on_turn():
        nonlocal done
        with lock:
            done = now = done + 1
        if database and now == total // 3:
            os.killpg(replicas[0].process.pid, signal.SIGKILL)
        if database and now == 2 * total // 3:
            database.stop("immediate")
            database.start()

    def one(number):
        tenant = list(TOKENS)[number % 2]
        return converse(url, tenant, f"{prefix}{number // 2}", args.turns, on_turn)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "tenants.toml").write_text("".join(f'{n} = "{t}"\n' for n, t in TOKENS.items()))
        options = (folder, "--tenants", "tenants.toml")
        replicas = [
            stack.enter_context(serving(*options, JEVFOLD_ARCHIVE_PATH=str(archive)))
            for _ in range(replica_count)
        ]
        url = stack.enter_context(balanced(folder, replicas))
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            outcomes = list(pool.map(one, range(args.conversations)))
        rate = total / (time.perf_counter() - start)
    seconds = [second for outcome in outcomes for second in outcome.seconds]
    return rate, Outcome(seconds, *map(sum, list(zip(*outcomes, strict=True))[1:]))


def grow_tenfold(location):
    archive = store_at(location)
    for listed in archive.conversations():
        texts = archive.get(listed.name, [entry.id for entry in archive.contents(listed.name)])
        for copy in range(9):
            name = f"copy {copy} of {listed.name}"
            archive.put(
                name, [original_of(o.kind, o.source, o.text + name) for o in texts.values()]
            )
            archive.index(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--turns", type=int, default=50)
    args = parser.parse_args()
    print(
        "| Archive | Replicas | Stored before, MB | Turns a second | Median, ms | 99%, ms", end=""
    )
    print(" | Prefix changes | Retries | Lost | Crossed |\n" + "|---" * 10 + "|")
    outcomes = []

    def row(name, archive, replicas, prefix, database=None):
        stored = store_at(archive).size() / 1e6
        rate, outcome = run(archive, replicas, args, prefix, database)
        cuts = statistics.quantiles(outcome.seconds, n=100)
        figures = (stored, rate, cuts[49] * 1000, cuts[98] * 1000, *outcome[1:])
        print(f"| {name} | {replicas} |", " | ".join(f"{n:,.0f}" for n in figures), "|", flush=True)
        outcomes.append(outcome)

    with tempfile.TemporaryDirectory() as folder, Postgres(fsync="on") as database:
        for name, archive in (("SQLite", Path(folder, "a.db")), ("PostgreSQL", database.url)):
            row(name, archive, 1, "a")
            grow_tenfold(archive)
            row(name, archive, 1, "b")
        database.empty()
        row("PostgreSQL, with faults", database.url, 3, "a", database)
    is_broken = any(outcome.lost or outcome.crossed for outcome in outcomes)
    sys.exit(is_broken or outcomes[-1].changes > outcomes[2].changes)


if __name__ == "__main__":
    main()
