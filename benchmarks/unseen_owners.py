"""Measure the local judge on repository owners that it was not fitted on.

    python benchmarks/unseen_owners.py TRANSCRIPTS [--also MORE] [--keep FOLDER]

The owners are dealt into groups. Each group's cuts are compacted with a judge that was fitted, as
the shipped one was, on the other groups alone. So every cut counts once, and none was seen.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from jevfold.fitting.examples import fitting_cuts, sample
from jevfold.fitting.training import fit_examples
from jevfold.replay import BASELINES, CONTROL, KINDS, Cut, common_strings, cuts, read_stretches
from jevfold.replay.contenders import Contender, Trial
from jevfold.replay.measure import Mark, outcome, summarise
from jevfold.settings import Settings, override

SIZES = (0.10, 0.25)


def deal(cases: list[tuple[str, Cut]], count: int) -> list[set[str]]:
    """The largest owner first, each to the group with the fewest cuts."""
    sizes = Counter(owner for owner, _ in cases)
    groups: list[set[str]] = [set() for _ in range(count)]
    for owner, _ in sizes.most_common():
        min(groups, key=lambda group: sum(sizes[member] for member in group)).add(owner)
    return [group for group in groups if group]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--also", type=Path, nargs="+", default=[], help="only to fit on")
    parser.add_argument("--groups", type=int, default=6)
    parser.add_argument("--keep", type=Path, help="a folder for the fitted weights")
    args = parser.parse_args()

    stretches = list(read_stretches(args.transcripts))
    common = common_strings(stretches)
    cases = [(s.owner, cut) for s in stretches for cut in cuts(s.messages, common)]
    stretches += read_stretches(*args.also)
    samples = [(s.owner, one) for s in stretches for one in sample(fitting_cuts([s], common))]
    marks: dict[tuple[float, str], list[Mark]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for number, group in enumerate(deal(cases, args.groups)):
            weights = Path(args.keep or scratch, f"{number}.json")
            print(f"{weights.name}: without {' '.join(sorted(group))}", flush=True)
            model = fit_examples([one for owner, one in samples if owner not in group])
            weights.write_text(model.to_json(), encoding="utf-8")
            local = Contender(override(Settings(), {"local.model": str(weights)}))
            for cut in (cut for owner, cut in cases if owner in group):
                for size, (found, _) in zip(SIZES, Trial(cut).outcomes(local, SIZES), strict=True):
                    marks[size, "local"].append(found.mark)
                    for name, policy in (BASELINES | CONTROL).items():
                        marks[size, name].append(outcome(policy, cut, size).mark)

    print(f"{len(cases)} cuts\nsize compactor      {' '.join(KINDS)} missed misfits")
    for (size, name), found in marks.items():
        score = summarise(found)
        figures = " ".join(f"{share:5.1f}" for share in (*score.kept.values(), score.missed))
        print(f"{size:4.0%} {name:14} {figures}  {score.misfits}")


if __name__ == "__main__":
    main()
