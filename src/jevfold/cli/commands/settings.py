"""Show the settings in effect here, each with the place that it comes from.

The output is TOML. Flags count too, so `jevfold settings --profile long` shows what that changes.
"""

import argparse

from jevfold.cli import Exit, flags, terminal
from jevfold.settings.fields import assignment, dotted, listed
from jevfold.settings.home import PROJECT_FILE, user_file
from jevfold.settings.urls import without_password

_SOURCE_COLUMN = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--changed", action="store_true", help="leave out the defaults")
    flags.add_json(parser)
    flags.add_shaping(parser)


def run(args: argparse.Namespace) -> Exit:
    settings = flags.settings_from(args)
    sources = settings.sources
    shown = [(key, value) for key, value in listed(settings) if key in sources or not args.changed]
    shown = [(key, without_password(v) if isinstance(v, str) else v) for key, v in shown]
    if args.json:
        terminal.show_json(
            {dotted(k): {"value": v, "source": sources.get(k, "default")} for k, v in shown}
        )
        return Exit.OK
    terminal.show(f"# Your settings belong in {terminal.one_line(str(user_file()))},", "dim")
    terminal.show(f"# and a project's in its {PROJECT_FILE}.", "dim")
    for key, value in shown:
        source = terminal.one_line(sources.get(key, "default"))
        line = f"{assignment(key, value):<{_SOURCE_COLUMN}} # {source}"
        terminal.show(line, "bold" if key in sources else None)
    return Exit.OK
