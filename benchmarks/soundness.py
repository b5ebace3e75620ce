"""Compact every conversation in a folder, by default and under a tight target, and check each.

    python benchmarks/soundness.py FOLDER... [--rules FILE]

A conversation is sound if nothing crashes; if its output, as written and as converted for each API,
adds no violation of that API's rules; and if every id in it recalls exactly a text of the input.
`--rules` names a further file with a `violations(messages)` for the Messages API.
The archive is a temporary one.
"""

import argparse
import json
import runpy
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jevfold import SqliteArchive, files
from jevfold.core.markers import MARKER
from jevfold.core.options import Options
from jevfold.core.original import id_of
from jevfold.core.plan import Stats
from jevfold.core.units import argument_text
from jevfold.core.view import Call, Edits, Media
from jevfold.recalling import recall
from jevfold.session import engine

RIG = Path(__file__).parents[1] / "tests" / "rig"
TIGHT_SHARE = 0.1

Rules = dict[str, list[Callable[[list[Any]], list[str]]]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--rules", type=Path, metavar="FILE")
    args = parser.parse_args()
    rules, totals = load_rules(args.rules), Counter[str]()
    for path in sorted(p for folder in args.folders for p in folder.rglob("*.json*")):
        with tempfile.TemporaryDirectory() as folder:
            try:
                faults = list(check(path, Path(folder), rules, totals))
            except Exception as error:
                faults = [f"crashed: {error!r}"]
        totals.update({"files": 1, "files with faults": bool(faults)})
        for fault in faults:
            print(f"{path.name}: {fault[:300]}", flush=True)
    for name, count in totals.items():
        print(f"{count:>12,}  {name}")
    return 1 if totals["files with faults"] or not totals["files"] else 0


def load_rules(further: Path | None) -> Rules:
    openai = runpy.run_path(str(RIG / "openai_rules.py"))
    anthropic = (runpy.run_path(str(path)) for path in (RIG / "api_rules.py", further) if path)
    return {
        "anthropic": [module["violations"] for module in anthropic],
        "chat": [openai["chat_violations"]],
        "responses": [openai["responses_violations"]],
    }


def check(path: Path, folder: Path, rules: Rules, totals: Counter[str]) -> Iterator[str]:
    document = files.load(path)
    target = None
    for mode in ("default", "tight"):
        archive = SqliteArchive(folder / f"{mode}.db")
        output, stats = compact(document, target, archive)
        totals[f"tokens after, {mode}"] += stats.tokens_after
        totals["tight targets out of reach, with a reason"] += bool(stats.shortfall)
        if target and stats.tokens_after > target and not stats.shortfall:
            yield f"{mode}: over its target with no reason"
        yield from (f"{mode}: {fault}" for fault in invalid(document, output, rules))
        yield from (f"{mode}: {fault}" for fault in lost(document, output, archive, totals))
        target = max(1, int(stats.tokens_before * TIGHT_SHARE))
    totals["tokens before"] += stats.tokens_before


def compact(
    document: files.Document, target: int | None, archive: SqliteArchive
) -> tuple[files.Document, Stats]:
    plan = engine.plan(document.view, Options(target_tokens=target), archive, "it")
    data = document.render(engine.commit(document.view, plan, archive, "it"))
    return files.parse(data), plan.stats


def invalid(document: files.Document, output: files.Document, rules: Rules) -> Iterator[str]:
    # A reader that mends the output would hide a violation from the rules.
    yield from (f"the output needs repair: {warning}" for warning in output.warnings)
    is_log = document.format in ("claude-code", "codex")
    for api, checks in rules.items():
        # Only a list of messages can hand a violation on: all else is repaired on the way.
        given = messages_for(api, document) if api == document.api and not is_log else []
        written = messages_for(api, output)
        for violations in checks:
            if len(found := violations(written)) > len(violations(given)):
                yield f"{api}: {found}"


def messages_for(api: str, document: files.Document) -> list[Any]:
    converted = files.convert(document, api, keep_thinking=True)
    return json.loads(converted.render(converted.view.apply(Edits())))


def lost(
    document: files.Document, output: files.Document, archive: SqliteArchive, totals: Counter[str]
) -> Iterator[str]:
    given = set(texts_of(document))
    calls = [part for part in document.view.parts if isinstance(part, Call)]
    waiting, seen = ids_in(texts_of(output)), ids_in(given)
    while waiting := waiting - seen:
        seen |= waiting
        originals = archive.get("it", list(waiting))
        yield from (f"{id} is not in the archive" for id in waiting - originals.keys())
        for id, original in originals.items():
            text = recall(archive, "it", id)
            is_ours = original.kind == "ledger"
            if id_of(text) != id or not (is_ours or text in given or is_input(text, calls)):
                yield f"{id} does not recall exactly"
        totals["ids recalled"] += len(originals)
        waiting = ids_in(o.text for o in originals.values() if o.kind == "ledger")


def is_input(text: str, calls: list[Call]) -> bool:
    """Whether it is several arguments of one call, each whole under its name."""
    for call in calls:
        named = (f"[{name}]\n{argument_text(value)}" for name, value in call.arguments.items())
        rest = f"{text}\n"
        for argument in named:
            rest = rest.removeprefix(f"{argument}\n")
        if not rest:
            return True
    return False


def texts_of(document: files.Document) -> Iterator[str]:
    for part in document.view.parts:
        if isinstance(part, Call):
            yield from map(argument_text, part.arguments.values())
        else:
            yield json.dumps(part.block) if isinstance(part, Media) else part.text


def ids_in(texts: Iterator[str] | set[str]) -> set[str]:
    return {id for text in texts for id in MARKER.findall(text)}


if __name__ == "__main__":
    sys.exit(main())
