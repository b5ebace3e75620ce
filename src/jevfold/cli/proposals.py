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
    for pin in _idle_pins(args.keep, plan):
        warnings.append(f"--keep {pin} names nothing to keep")
    return FilePlan(plan, conversation, origin, warnings)


def _idle_pins(keep: Sequence[str], plan: Plan) -> list[str]:
    return [
        pin
        for pin in keep
        if not any(
            pin_names(pin, decision.unit, decision.call_id, decision.tool, target)
            for decision in plan.decisions
            if decision.kind not in ("thinking", "note")
            for target in (decision.target, decision.path)
        )
    ]
