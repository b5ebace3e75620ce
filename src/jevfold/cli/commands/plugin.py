"""The commands for the Claude Code plugin. Each imports its own parts, so `hook` starts fast."""

import argparse
import sys
import time
from pathlib import Path

from jevfold.cli import Exit, flags, terminal
from jevfold.settings.urls import scheme_of

_COMPACTIONS_SHOWN = 5


class Install:
    """Register the Claude Code plugin for this user, bound to this Python. It needs no network.

    Run it again after upgrading or moving jevfold.
    """

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.hosts.claude_code.installation import install

        install()
        terminal.show(f"The Claude Code plugin is installed, and runs {sys.executable}.", "green")
        terminal.show("Restart Claude Code: /compact and auto-compaction then go through jevfold.")
        return Exit.OK


class Uninstall:
    """Remove the Claude Code plugin. The archive stays."""

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.archive import own_archive
        from jevfold.hosts.claude_code.installation import uninstall

        terminal.show("The plugin is removed." if uninstall() else "The plugin is not installed.")
        location = own_archive().location
        if scheme_of(location) or Path(location).exists():
            terminal.show(f"The archive stays in {location}.")
        return Exit.OK


class Doctor:
    """Check the client, the plugin, its interpreter and the archive; show the last compactions."""

    add_arguments = staticmethod(flags.add_json)

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.hosts.claude_code import health

        checks, log = list(health.checks()), health.recent_compactions()
        recent = {
            "compactions": [e for e in log if e["outcome"] != "failed"][-_COMPACTIONS_SHOWN:],
            "failures": [e for e in log if e["outcome"] == "failed"][-_COMPACTIONS_SHOWN:],
        }
        if args.json:
            terminal.show_json({"checks": [check._asdict() for check in checks], **recent})
        else:
            for name, ok, detail in checks:
                line = f"{'ok' if ok else 'FAIL':<5}{name:<12}{detail}"
                terminal.show(line, None if ok else "red")
            for title, entries in recent.items():
                terminal.show(f"\nLast {title}:{'' if entries else ' none'}", "bold")
                for entry in entries:
                    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry["time"] / 1000))
                    terminal.show(f"  {when}  {entry['trigger']:<7}{entry['line']}")
        return Exit.OK if all(check.ok for check in checks) else Exit.FAILED


class Hook:
    """Answer the Claude Code plugin on stdin and stdout. The plugin starts this by itself."""

    @staticmethod
    def run(args: argparse.Namespace) -> Exit:
        from jevfold.hosts.worker import serve

        serve(sys.stdin.buffer, terminal.emit)
        return Exit.OK
