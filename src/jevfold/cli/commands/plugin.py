"""The commands for the agents' plugins. Each imports its own parts, so `hook` starts fast."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from jevfold.cli import Exit, flags, terminal
from jevfold.settings.urls import scheme_of

_COMPACTIONS_SHOWN = 5
_DEFAULT_AGENT = "claude-code"


def _add_agent(parser: argparse.ArgumentParser, default: str = _DEFAULT_AGENT) -> None:
    from jevfold.hosts.installing import AGENTS

    help = f"{', '.join(AGENTS)}; default: {default}"
    parser.add_argument("agent", nargs="?", choices=AGENTS, metavar="AGENT", help=help)


class Install:
    """Make an agent compact through jevfold, for this user and with this Python.

    It needs no network. Run it again after upgrading or moving jevfold.
    """

    add_arguments = staticmethod(_add_agent)

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.hosts.installing import AGENTS, installation, is_present

        try:
            done, *next_steps = installation(args.agent or _DEFAULT_AGENT).install()
            terminal.show(done, "green")
            for line in next_steps:
                terminal.show(line)
        finally:  # a user without Claude Code needs these most
            for agent in () if args.agent else filter(is_present, AGENTS):
                if agent != _DEFAULT_AGENT:
                    title = installation(agent).TITLE
                    terminal.show(f"Found {title}: `jevfold install {agent}` sets it up.")
        return Exit.OK


class Uninstall:
    """Remove jevfold from an agent. Its conversations stay usable, and the archive stays."""

    add_arguments = staticmethod(_add_agent)

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.archive import own_archive
        from jevfold.hosts.installing import AGENTS, installation

        host = installation(args.agent or _DEFAULT_AGENT)
        outcome = "removed from" if host.uninstall() else "not installed in"
        terminal.show(f"jevfold is {outcome} {host.TITLE}.")
        for agent in AGENTS:
            if (other := installation(agent)) is not host and other.is_installed():
                terminal.show(f"It stays in {other.TITLE}: `jevfold uninstall {agent}` removes it.")
        location = own_archive().location
        if scheme_of(location) or Path(location).exists():
            terminal.show(f"The archive stays in {location}.")
        return Exit.OK


class Doctor:
    """Check each agent, its plugin, the settings and the archive; show the last compactions."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        _add_agent(parser, "all that jevfold is installed in")
        flags.add_json(parser)

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.hosts.installing import AGENTS, common_checks, installation
        from jevfold.hosts.tally import all_not_sent

        installed = [agent for agent in AGENTS if installation(agent).is_installed()]
        agents = [args.agent] if args.agent else installed or [_DEFAULT_AGENT]
        groups = {agent: installation(agent).checks() for agent in agents}
        checks = [
            check._asdict() | {"agent": agent}
            for agent, group in [*groups.items(), (None, common_checks())]
            for check in group
        ]
        log: list[dict[str, Any]] = [
            e | {"agent": a} for a in agents for e in installation(a).recent_compactions()
        ]
        log.sort(key=lambda entry: entry["time"])
        recent = {
            "compactions": [e for e in log if e["outcome"] != "failed"][-_COMPACTIONS_SHOWN:],
            "failures": [e for e in log if e["outcome"] == "failed"][-_COMPACTIONS_SHOWN:],
        }
        if args.json:
            terminal.show_json({"checks": checks, "not_sent_tokens": all_not_sent(), **recent})
        else:
            column = {agent: f"{agent:<13}" if len(agents) > 1 else "" for agent in (*agents, "")}
            for check in checks:
                ok, agent = check["ok"], column[check["agent"] or ""]
                line = f"{'ok' if ok else 'FAIL':<5}{agent}{check['name']:<12}{check['detail']}"
                terminal.show(line, None if ok else "red")
            terminal.show(f"\nNot sent so far: {all_not_sent():,} tokens.")
            for title, entries in recent.items():
                terminal.show(f"\nLast {title}:{'' if entries else ' none'}", "bold")
                for e in entries:
                    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(e["time"] / 1000))
                    terminal.show(f"  {when}  {column[e['agent']]}{e['trigger']:<7}{e['line']}")
        return Exit.OK if all(check["ok"] for check in checks) else Exit.FAILED


class Hook:
    """Answer an agent's plugin on stdin and stdout. The plugin starts this by itself."""

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.hosts.worker import serve

        serve(sys.stdin.buffer, terminal.emit)
        return Exit.OK
