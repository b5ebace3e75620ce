"""The flags and the start that `serve` and `proxy` share."""

import argparse
import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jevfold.cli import Exit, flags, terminal

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from jevfold.archive import Store


def add_arguments(parser: argparse.ArgumentParser, port: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument(
        "--port", type=_port, default=port, help="default: %(default)s; 0 takes a free one"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name that clients reach this server by (repeatable)",
    )
    parser.add_argument(
        "--tenants", type=Path, metavar="FILE", help='a TOML file with lines like NAME = "TOKEN"'
    )
    parser.add_argument(
        "--max-body-mb", type=flags.positive, default=64, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--max-queue",
        type=flags.positive,
        default=256,
        metavar="N",
        help="requests under way; more get 429 or 503 (default: %(default)s)",
    )


def run(
    args: argparse.Namespace,
    app: "ASGIApp",
    archive: "Store",
    *,
    greeting: str = "",
    prefix: str = "",
    open_paths: Collection[str] = (),
    takes_bearer: bool = True,
    **uvicorn_options: Any,
) -> Exit:
    """`greeting` follows the address on the first line, and may repeat it as {url}."""
    from jevfold.hosts.serving import listening
    from jevfold.hosts.serving.access import Access
    from jevfold.hosts.serving.backlog import Backlog
    from jevfold.hosts.serving.gate import Gate
    from jevfold.hosts.serving.tenants import TOKEN_VARIABLE, read_tokens

    tokens = read_tokens(os.environ.get(TOKEN_VARIABLE, "").strip(), args.tenants)
    with listening.listen(args.host, args.port, bool(tokens)) as listener:
        hosts = (args.host, *args.allow_host)
        access = Access(tokens, hosts, listening.is_public(listener), takes_bearer)
        backlog = Backlog(args.max_queue, args.max_body_mb * 1_000_000, access.is_shared)
        gate = Gate(app, access, backlog, archive.ping, prefix, open_paths)
        url = listening.url_of(listener)
        terminal.report(f"jevfold: listening on {url} {greeting.replace('{url}', url)}".rstrip())
        return Exit.OK if listening.run(gate, listener, **uvicorn_options) else Exit.FAILED


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 1 << 16):
        raise argparse.ArgumentTypeError(f"{text!r} is no port from 0 to 65535")
    return int(text)
