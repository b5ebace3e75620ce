import shutil
import sys
from pathlib import Path

import pytest

from jevfold.fitting.validation import Record, gain, split
from jevfold.replay.measure import Mark
from jevfold.replay.replaying import survey
from jevfold.settings import save_profile
from jevfold.workers import Workers
from rig.recordings import CALLS_BEFORE_CUT, CUT_AFTER, calls, rows, save, session

pytestmark = pytest.mark.slow

OLD_READS = (0, 6, 12)


@pytest.fixture
def tune(jevfold):
    return lambda *arguments: jevfold("tune", "logs", "-j", 1, *CUT_AFTER, *arguments)


def sessions(folder, count=13, projects=1, **options):
    return [
        session(folder / "logs" / f"p{n % projects}" / f"{n}.jsonl", f"k{n}", **options)
        for n in range(count)
    ]


def sides(folder):
    with Workers(1) as workers:
        return split(survey([folder], workers), 30_000, workers)


def replayed(jevfold, report):
    """What `replay` says of the saved profile and of the default, on the files left out."""
    options = ("--judge", report["judge"], "--profile", "tuned", "--sizes", "10,25", "--json")
    found = jevfold("replay", *report["left_out"]["files"], "-j", 1, *CUT_AFTER, *options).json()
    return [score["missed"] for score in found["scores"][:4]]


def reported(report):
    return [score["missed"] for key in ("tuned", "default") for score in report[key]["scores"]]


def test_rules_learns_that_old_reads_matter_here_and_saves_what_it_checked(tune, jevfold, tmp_path):
    sessions(tmp_path, needed=OLD_READS, line=4)
    report = tune("--judge", "rules", "--json").json()
    assert report["gain"] > 10
    assert Path(report["saved"]).name == "tuned.toml"
    assert not set(report["fitted"]["files"]) & set(report["left_out"]["files"])
    assert report["tuned"]["default_size"] <= 1.2 * report["default"]["default_size"]
    assert replayed(jevfold, report) == reported(report)


def habit(path, needed):
    """A session, long enough to refit on, that comes back to the same places every time."""
    key = f"k{path.stem}"
    steps = list(calls(key, needed, chores=0))
    reading, editing = steps[:CALLS_BEFORE_CUT], steps[CALLS_BEFORE_CUT:]
    more = list(calls(f"more{key}", needed=(), chores=0))
    save(path, rows(key, reading + more + editing * 5))


def test_what_wins_only_where_it_was_fitted_is_not_saved(tune, tmp_path, scratch_home):
    for n in range(13):
        habit(tmp_path / "logs" / f"{n}.jsonl", (1, 2, 3, 4))
    for path in sides(tmp_path).left_out.paths:
        habit(path, (20, 21, 22, 23))
    outcome = tune()
    assert b"does not beat the default, so nothing was saved" in outcome.out
    assert (outcome.code, list(scratch_home.iterdir())) == (0, [])


def test_local_is_refitted_and_saved_as_it_was_checked(tune, jevfold, tmp_path):
    for n in range(13):
        habit(tmp_path / "logs" / f"{n}.jsonl", (1, 2, 3, 4))
    report = tune("--json").json()
    assert report["gain"] > report["standard_error"]
    assert Path(report["saved"]).with_suffix(".json").is_file()
    assert replayed(jevfold, report) == reported(report)
    Path(report["saved"]).unlink()
    assert b"Without --dry-run it would be saved" in tune("--dry-run").out
    assert not Path(report["saved"]).exists()


def test_whole_projects_are_left_out_if_there_are_enough(tmp_path):
    sessions(tmp_path, 18, projects=6)
    basis, *both = sides(tmp_path)
    fitted, left_out = ({path.parent for path in side.paths} for side in both)
    assert (basis, len(fitted), len(left_out), fitted & left_out) == ("project", 4, 2, set())


def test_a_fork_stays_on_the_side_of_its_original(tmp_path):
    for path in sessions(tmp_path, 9):
        shutil.copy(path, path.with_name(f"{path.stem}.fork.jsonl"))
    basis, *both = sides(tmp_path)
    fitted, left_out = ({path.name[0] for path in side.paths} for side in both)
    assert (basis, len(fitted), len(left_out), fitted & left_out) == ("conversation", 6, 3, set())


@pytest.mark.parametrize("judge", ["local", "rules"])
def test_it_says_when_there_is_too_little_data(tune, tmp_path, judge):
    sessions(tmp_path, 12)
    outcome = tune("--judge", judge)
    assert (outcome.code, "too little data" in outcome.err) == (4, True)
    assert "cuts: 12" in outcome.err


@pytest.mark.parametrize(
    ("name", "cause"), [("coding", "built in"), ("mine", "--replace"), ("../up", "no name")]
)
def test_a_name_that_cannot_be_saved_is_refused_before_the_work(tune, name, cause):
    save_profile("mine", {"judge": "rules"})
    outcome = tune("--name", name)
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_a_gain_within_its_standard_error_is_not_clear():
    def record(*shares):
        return Record([[Mark({"lines": share}, True)] for share in shares], 20)

    default = record(50, 50, 50, 50)
    assert gain(default, record(52, 54, 52, 54)) == pytest.approx((3, 3**-0.5))
    assert gain(default, record(52, 54, 52, 54)).is_clear
    assert not gain(default, record(90, 20, 52, 50)).is_clear
    assert not gain(default, default).is_clear


def test_a_missing_extra_is_named_before_any_file_is_read(tune, monkeypatch):
    monkeypatch.setitem(sys.modules, "autograd", None)
    done = tune("--judge", "local")
    assert (done.code, "jevfold[fit]" in done.err) == (2, True)
