"""Compact for any client of Anthropic's Messages, or OpenAI's Chat Completions or Responses.

Give the client this proxy as its base URL, with /v1 at the end for OpenAI's APIs. It listens on
loopback. To listen elsewhere, put a secret in JEVFOLD_TOKEN or give --tenants; clients then send
theirs as `X-Jevfold-Token: TOKEN`.
"""

import argparse

from jevfold.cli import Exit, flags, serving
from jevfold.errors import require_extra
from jevfold.settings import Layer, override

_SIZES = {
    "window_tokens": "the model's context window (default: 200k)",
    "trigger_tokens": "compact past this size (default: three quarters of the window)",
    "reserve_tokens": "room for the reply (default: a tenth of the window)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--upstream",
        metavar="URL",
        help="the base URL that the client had before (default: Anthropic's or OpenAI's own)",
    )
    for key, about in _SIZES.items():
        parser.add_argument(_flag(key), type=flags.token_count, metavar="N", help=about)
    serving.add_arguments(parser, port=3457)
    flags.add_judging(parser)


def run(args: argparse.Namespace) -> Exit:
    require_extra("this command", "proxy", "httpx2", "prometheus_client", "starlette", "uvicorn")
    from jevfold.archive import own_archive
    from jevfold.hosts.proxy.app import PREFIX, Proxy

    settings = flags.settings_from(args)
    for key in ("upstream", *_SIZES):
        settings = override(settings, Layer(_flag(key), {f"proxy.{key}": getattr(args, key)}))
    archive = own_archive(settings)
    proxy = Proxy(settings, archive)
    return serving.run(
        args,
        proxy,
        archive,
        greeting=f"(for {', '.join(dict.fromkeys(proxy.upstreams.urls.values()))})",
        prefix=PREFIX,
        takes_bearer=False,
        lifespan="off",
        server_header=False,  # the upstream's pass through
        date_header=False,
    )


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
