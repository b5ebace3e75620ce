"""Compact, prepare requests and recall over HTTP. The routes are described at /docs.

It listens on loopback. To listen elsewhere, put a secret in JEVFOLD_TOKEN or give --tenants;
clients then send theirs as `Authorization: Bearer TOKEN`.
"""

import argparse
import os

from jevfold.cli import Exit, flags, serving
from jevfold.errors import require_extra

_MOST_DEFAULT_WORKERS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    serving.add_arguments(parser, port=3456)
    parser.add_argument(
        "--workers",
        type=flags.positive,
        default=min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        metavar="N",
        help="processes for bodies up to 1 MB; larger ones get half as many (default: %(default)s)",
    )
    flags.add_judging(parser)


def run(args: argparse.Namespace) -> Exit:
    needed = ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn")
    require_extra("this command", "serve", *needed)
    from jevfold.archive import own_archive
    from jevfold.hosts.http.app import OPEN_PATHS, create_app
    from jevfold.hosts.serving.tenants import TOKEN_VARIABLE

    settings = flags.setup_from(args).settings  # making the judge checks its model's file too
    has_tenants = args.tenants is not None
    has_tokens = has_tenants or bool(os.environ.get(TOKEN_VARIABLE))
    app = create_app(settings, args.workers, has_tokens, has_tenants)
    greeting = "(the routes are at {url}/docs)"
    return serving.run(args, app, own_archive(settings), greeting=greeting, open_paths=OPEN_PATHS)
