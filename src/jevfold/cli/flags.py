"""The flags that several commands share."""

import argparse
import re

from jevfold.core.options import Options

_SIZE = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,12})|(\d{1,9}(?:\.\d{1,3})?)([km])", re.IGNORECASE)
_MULTIPLE = {"k": 1_000, "m": 1_000_000}


def add_json(parser: argparse.ArgumentParser, default: object = False) -> None:
    parser.add_argument("--json", action="store_true", default=default, help="report in JSON")


def add_shaping(parser: argparse.ArgumentParser) -> None:
    """The flags that shape a compaction. `options_from` reads them."""
    group = parser.add_argument_group("what to keep")
    group.add_argument(
        "-t",
        "--target-tokens",
        type=token_count,
        metavar="N",
        help="a size to fill and not to pass, such as 40000 or 40k",
    )
    group.add_argument(
        "--ceiling-tokens",
        type=token_count,
        metavar="N",
        help="without a target: a size never to pass, even if prose has to leave",
    )
    group.add_argument("--focus", metavar="TEXT", help="favour this subject")
    group.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="WHAT",
        help="leave calls whole, by id, unit number, tool name or path pattern (repeatable)",
    )
    group.add_argument(
        "--keep-thinking",
        action="store_true",
        help="keep thinking after the first edit; recent Claude models refuse that",
    )


def options_from(args: argparse.Namespace) -> Options:
    return Options(
        target_tokens=args.target_tokens,
        ceiling_tokens=args.ceiling_tokens,
        focus=args.focus,
        keep=tuple(args.keep),
        keep_thinking=args.keep_thinking,
    )


def token_count(text: str) -> int:
    count = 0
    if found := _SIZE.fullmatch(text.strip()):
        plain, number, suffix = found.groups()
        count = (
            int(plain.replace(",", ""))
            if plain
            else round(float(number) * _MULTIPLE[suffix.lower()])
        )
    if count < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no size; write it like 40000 or 40k")
    return count


def positive(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**12):
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number above 0")
    return int(text)
