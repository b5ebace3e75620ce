"""Check the client, the plugin, its interpreter and the archive, and show the last compactions."""

import argparse
import time

from jevfold.cli import flags, terminal
from jevfold.cli.exits import Exit
from jevfold.hosts.claude_code import health

_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    checks, log = list(health.checks()), health.recent_compactions()
    recent = {
        "compactions": [entry for entry in log if entry["outcome"] != "failed"][-_SHOWN:],
        "failures": [entry for entry in log if entry["outcome"] == "failed"][-_SHOWN:],
    }
    if args.json:
        terminal.show_json({"checks": [check._asdict() for check in checks], **recent})
    else:
        for name, ok, detail in checks:
            terminal.show(f"{'ok' if ok else 'FAIL':<5}{name:<12}{detail}", None if ok else "red")
        for title, entries in recent.items():
            terminal.show(f"\nLast {title}:{'' if entries else ' none'}", "bold")
            for entry in entries:
                when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry["time"] / 1000))
                terminal.show(f"  {when}  {entry['trigger']:<7}{entry['line']}")
    return Exit.OK if all(check.ok for check in checks) else Exit.FAILED
