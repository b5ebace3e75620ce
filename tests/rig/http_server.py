"""`jevfold serve` and `jevfold proxy` as real processes, on a free port of loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2

JEVFOLD = (sys.executable, "-m", "jevfold")


def post(http, path, body, token=None):
    """With the standard encoder, which lets a lone surrogate through."""
    headers = {"authorization": f"Bearer {token}"} if token else None
    return http.post(path, content=json.dumps(body), headers=headers)


def serving(home, *arguments, **variables):
    return listening(home, "serve", "--workers", "2", *arguments, **variables)


def proxying(home, upstream, *arguments, **variables):
    """It always has an upstream, so that it never asks a provider."""
    return listening(home, "proxy", "--upstream", upstream, *arguments, **variables)


@contextmanager
def listening(home, *arguments, **variables):
    places = {"HOME": home, "USERPROFILE": home, "CLAUDE_CONFIG_DIR": home, "JEVFOLD_HOME": home}
    environment = os.environ | {"JEVFOLD_TOKEN": ""} | variables
    environment |= {name: str(place) for name, place in places.items()}
    command = [*JEVFOLD, *arguments, "--port", "0"]
    with subprocess.Popen(
        command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True, process_group=0
    ) as process:
        greeting, log = process.stderr.readline(), []
        reader = threading.Thread(target=log.extend, args=[process.stderr])
        reader.start()
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", greeting)
            assert url, greeting
            with httpx2.Client(base_url=url[0], trust_env=False, timeout=120) as client:
                client.process, client.log, client.url = process, log, url[0]
                yield client
        finally:
            process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            reader.join()  # ends only when the workers have gone too
    assert "Traceback" not in "".join(log), "".join(log)
