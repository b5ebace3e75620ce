"""Fit the local judge: python -m jevfold.fitting FOLDER -o weights.json"""

import argparse
import sys
from pathlib import Path

from jevfold.errors import JevfoldError, require_extra
from jevfold.fitting.examples import fitting_cuts
from jevfold.replay.history import read_stretches


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m jevfold.fitting", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="transcripts, or folders of them")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--without", nargs="+", default=[], metavar="OWNER", help="leave out")
    arguments = parser.parse_args()
    try:
        require_extra("fitting", "fit", "autograd")
        from jevfold.fitting.training import fit

        stretches = [
            s for s in read_stretches(*arguments.paths) if s.owner not in arguments.without
        ]
        cases = fitting_cuts(stretches)
        print(f"fitting on {len(cases)} cuts", file=sys.stderr)
        arguments.output.write_text(fit(cases).to_json(), encoding="utf-8")
    except (JevfoldError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
