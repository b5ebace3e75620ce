"""Plan for the conversation that a command names, without writing anything.

`preview` and `compact` both plan here, so what one shows is what the other does.
"""

import argparse
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from jevfold.archive import own_archive
from jevfold.cli.flags import Setup
from jevfold.core.options import pin_names
from jevfold.core.plan import Plan
from jevfold.core.units import read_history
from jevfold.core.view import Part
from jevfold.files import Document
from jevfold.session import Session
from jevfold.session.origin import origin_of


class FilePlan(NamedTuple):
    plan: Plan
    conversation: str
    origin: str | None
    """The conversation whose originals the plan read. Its own must continue from it to apply it."""
    warnings: list[str]


def add_conversation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--conversation", metavar="NAME", help="the archive's scope that holds its originals"
    )


def propose(
    document: Document, setup: Setup, args: argparse.Namespace, explains: bool = False
) -> FilePlan:
    archive = own_archive(setup.settings, read_only=True)
    conversation, origin = args.conversation, None
    if conversation is None:
        conversation = document.conversation
    if conversation is None:
        conversation, origin = str(uuid.uuid4()), origin_of(document.view.parts, archive)
    session = Session(origin or conversation, archive, setup.settings, setup.judge)
    plan = session.propose(document.view, explains=explains).plan
    warnings = [*document.warnings, *plan.stats.warnings]
    for pin in _idle_pins(args.keep, document.view.parts, plan):
        warnings.append(f"--keep {pin} names nothing to keep")
    return FilePlan(plan, conversation, origin, warnings)


def _idle_pins(keep: Sequence[str], parts: Sequence[Part], plan: Plan) -> list[str]:
    units = read_history(parts, {}).units if keep else []  # they know the files of shell commands
    return [
        pin
        for pin in keep
        if not any(
            pin_names(pin, decision.unit, decision.call_id, decision.tool, target)
            for decision, unit in zip(plan.decisions, units, strict=True)
            if decision.action == "keep"
            for target in (decision.target, unit.path)
        )
    ]
