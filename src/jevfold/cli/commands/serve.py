"""Compact and recall over HTTP. The routes are described at /docs.

It listens on loopback. To listen elsewhere, put a secret in JEVFOLD_TOKEN; clients then send it as
`Authorization: Bearer TOKEN`.
"""

import argparse
import os

from jevfold.cli import Exit, flags, terminal
from jevfold.errors import require_extra

_MOST_DEFAULT_WORKERS = 4
_GRACE_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument(
        "--port", type=_port, default=3456, help="default: %(default)s; 0 takes a free one"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name that clients reach this server by (repeatable)",
    )
    parser.add_argument(
        "--workers",
        type=flags.positive,
        default=min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        metavar="N",
        help="processes for bodies up to 1 MB; larger ones get half as many (default: %(default)s)",
    )
    parser.add_argument(
        "--max-body-mb", type=flags.positive, default=64, metavar="N", help="default: %(default)s"
    )
    flags.add_judging(parser)


def run(args: argparse.Namespace) -> Exit:
    require_extra("this command", "serve", "fastapi", "fastapi_offline", "uvicorn")
    import uvicorn

    from jevfold.hosts.http.access import TOKEN_VARIABLE, Access, is_public, listen, url_of
    from jevfold.hosts.http.app import create_app

    settings = flags.setup_from(args).settings  # making the judge checks its model's file too
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with listen(args.host, args.port, bool(token)) as listener:
        hosts = frozenset(name.lower() for name in (args.host, *args.allow_host))
        access = Access(token, hosts, is_public(listener))
        app = create_app(settings, access, args.workers, args.max_body_mb * 1_000_000)
        url = url_of(listener)
        terminal.report(f"jevfold: listening on {url} (the routes are at {url}/docs)")
        config = uvicorn.Config(
            app, log_level="warning", ws="none", timeout_graceful_shutdown=_GRACE_SECONDS
        )
        server = uvicorn.Server(config)
        server.run([listener])
    return Exit.OK if server.started else Exit.FAILED


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 1 << 16):
        raise argparse.ArgumentTypeError(f"{text!r} is no port from 0 to 65535")
    return int(text)
