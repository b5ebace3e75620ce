"""The flags that several commands share."""

import argparse
import re
from typing import TYPE_CHECKING, NamedTuple, get_args

from jevfold.core.options import Options
from jevfold.settings import Layer, Settings, assignments_layer, load
from jevfold.settings.profiles import BUILT_IN
from jevfold.settings.schema import JudgeName
from jevfold.settings.urls import without_password

if TYPE_CHECKING:
    from jevfold.core.ranking import Judge
    from jevfold.judges.remote import Show

_SIZE = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,12})|(\d{1,9}(?:\.\d{1,3})?)([km])", re.IGNORECASE)
_MULTIPLE = {"k": 1_000, "m": 1_000_000}
_SETTINGS_WITH_FLAGS = (
    "judge",
    "profile",
    "target_tokens",
    "ceiling_tokens",
    "focus",
    "keep",
    "keep_thinking",
    "keep_prose",
)


class Setup(NamedTuple):
    settings: Settings
    options: Options
    judge: "Judge"


def add_json(parser: argparse.ArgumentParser, default: object = False) -> None:
    parser.add_argument("--json", action="store_true", default=default, help="report in JSON")


def add_shaping(parser: argparse.ArgumentParser) -> None:
    """The flags that shape a compaction. `setup_from` reads them."""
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
        help="a size never to pass, even if prose has to leave; it is not filled",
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
    group.add_argument(
        "--keep-prose",
        action="store_true",
        help="keep every text before any tool traffic, the host's old notices too",
    )
    add_judging(parser)


def add_judging(parser: argparse.ArgumentParser) -> None:
    """The flags that choose the judge and the settings. `add_shaping` includes them."""
    group = parser.add_argument_group("who decides")
    group.add_argument("--judge", choices=get_args(JudgeName), help="default: local")
    group.add_argument(
        "--profile", metavar="NAME", help=f"{', '.join(BUILT_IN)}, or one of your own"
    )
    group.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any setting, such as rules.keep_from=0.65 (repeatable)",
    )


def settings_from(args: argparse.Namespace) -> Settings:
    """The user's settings, under whichever of the shared flags the command has."""
    named = (
        Layer(f"--{key.replace('_', '-')}", {key: value})
        for key in _SETTINGS_WITH_FLAGS
        if (value := getattr(args, key, None))
    )
    return load(assignments_layer("--set", getattr(args, "set", ())), *named)


def shaping_words(args: argparse.Namespace) -> list[str]:
    """The flags of `add_shaping` that were given, as a command line has them."""
    words = []
    for key in (*_SETTINGS_WITH_FLAGS, "set"):
        flag, given = f"--{key.replace('_', '-')}", getattr(args, key)
        for value in filter(None, given if isinstance(given, list) else [given]):
            text = without_password(str(value))
            is_joined = text.startswith("-")  # or it would be read as a flag
            words += [flag] if value is True else [f"{flag}={text}"] if is_joined else [flag, text]
    return words


def setup_from(
    args: argparse.Namespace, *, looks_only: bool = False, show: "Show | None" = None
) -> Setup:
    """A command that only shows a plan (`looks_only`) judges locally unless --judge is given."""
    from jevfold.judges.choice import judge_for  # loads numpy, which --help does not need

    settings = settings_from(args)
    stays_local = looks_only and not getattr(args, "judge", None)
    return Setup(
        settings, settings.options(), judge_for(settings, looks_only=stays_local, show=show)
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
