"""`--show-request`: print what a remote judge would be sent, and do nothing else."""

import argparse

from jevfold.cli import flags, proposals, terminal
from jevfold.cli.exits import Exit
from jevfold.cli.sources import source_from


def add_show_request(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--show-request",
        action="store_true",
        help="print what a remote judge would be sent, one request a line, and send nothing",
    )


def show_requests(args: argparse.Namespace) -> Exit:
    """Under `preview` too, these are the requests of `compact`, with the settings' own judge."""
    requests: list[object] = []
    setup = flags.setup_from(args, show=requests.append)
    proposal = proposals.propose(source_from(args).document, setup, args)
    for request in requests:
        terminal.show_json(request)
    for warning in proposal.warnings:
        terminal.report(f"jevfold: {warning}", "yellow")
    count = terminal.counted(len(requests), "request")
    terminal.report(f"jevfold: the {setup.judge.name} judge would send {count}; nothing was sent")
    return Exit.OK
