"""`jevfold serve` as a real process, on a free port of loopback."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx2

JEVFOLD = (sys.executable, "-m", "jevfold")


@contextmanager
def serving(home, *arguments, **variables):
    places = {"HOME": home, "USERPROFILE": home, "CLAUDE_CONFIG_DIR": home, "JEVFOLD_HOME": home}
    environment = os.environ | {"JEVFOLD_TOKEN": ""} | variables
    environment |= {name: str(place) for name, place in places.items()}
    command = [*JEVFOLD, "serve", "--port", "0", "--workers", "2", *arguments]
    with subprocess.Popen(
        command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            greeting = process.stderr.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+", greeting)
            assert url, greeting
            with httpx2.Client(base_url=url[0], trust_env=False, timeout=120) as client:
                client.process = process
                yield client
        finally:
            process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            log = process.stderr.read()  # ends only when the workers have gone too
    assert "Traceback" not in log, log
