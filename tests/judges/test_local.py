"""The local judge and its fitting, on made-up sessions whose needs are known."""

import subprocess
import sys

import numpy as np
import pytest

import jevfold
from jevfold import demo
from jevfold.core.units import read_history
from jevfold.formats.recognition import view_of
from jevfold.judges.local.features import extract
from jevfold.judges.local.judge import LocalJudge
from jevfold.judges.local.model import shipped_model
from rig.recordings import CALLS_BEFORE_CUT, calls, messages, rows, save


def compacted(history, target, **options):
    return str(
        jevfold.compact(history, target, archive=jevfold.MemoryArchive(), **options).messages
    )


def reading(topics):
    """A long file with a function on each topic, and then work that pushes it into the past."""
    text = "\n\n".join(
        f"def handle{topic}Succeeded(event):\n"
        + "\n".join(f"    step_{n}_{line} = advance(event, {n}, {line})" for line in range(12))
        for n, topic in enumerate(topics)
    )
    yield "Read", {"file_path": "src/handlers.py"}, text
    for number in range(4):
        yield "Bash", {"command": f"git status {number}"}, "clean"


def test_a_line_that_stands_in_many_files_is_bought_once():
    repeated = [f"total = load_settlement_batch(row, {n})" for n in range(60)]
    steps = [("Read", {"file_path": f"{n}.py"}, "\n".join([f"# {n}", *repeated])) for n in range(6)]
    shown = compacted(list(messages("k", [*steps, *reading(["Login"])])), 1200)
    assert sum(map(shown.count, repeated)) <= 4 + sum(line in shown for line in repeated)


def test_nothing_of_a_commands_output_is_shown_without_its_last_line():
    output = "\n".join(f"tests/test_part_{n}.py::test_case_{n} PASSED" for n in range(400))
    steps = [("Bash", {"command": "pytest -v"}, f"{output}\n400 passed\n"), *reading(["Login"])]
    shown = compacted(list(messages("k", steps)), 2000)
    assert 0 < shown.count("PASSED") < 400
    assert "400 passed" in shown


def test_the_sums_do_not_depend_on_the_order_of_adding():
    features = extract(read_history(view_of(list(messages("k", calls("k")))).parts, {}))
    network, inputs = shipped_model().rows, features.of_rows
    shared = features.of_pieces.shape[1]
    first = np.vstack([network.weights[0][:shared], network.weights[0][shared:][::-1]])
    mirrored = network._replace(weights=[first, *network.weights[1:]])
    forwards = network.predict(features.of_pieces, features.row_piece, inputs)
    backwards = mirrored.predict(features.of_pieces, features.row_piece, inputs[:, ::-1])
    assert forwards.std() > 0
    assert (forwards == backwards).all()


def test_weights_of_another_release_give_way_to_the_shipped_ones_with_a_warning(tmp_path):
    path = tmp_path / "old.json"
    path.write_text(shipped_model().to_json().replace('"features":', '"features":9'))
    done = jevfold.compact(demo.conversation(), settings={"local.model": str(path)})
    assert done.messages == jevfold.compact(demo.conversation()).messages
    (warning,) = done.stats.warnings
    assert "another release: run `jevfold tune`" in warning


def fit(folder, out):
    command = [sys.executable, "-m", "jevfold.fitting", folder, "-o", out]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
def test_a_fit_is_repeatable_and_learns_a_habit(tmp_path):
    def steps(key):
        made = list(calls(key, needed=(1, 2, 3, 4), chores=0))
        more = list(calls(f"more{key}", needed=(), chores=0))
        return made[:CALLS_BEFORE_CUT] + more, made[CALLS_BEFORE_CUT:] * 5

    for key in "abcd":
        before, after = steps(key)
        save(tmp_path / "logs" / f"{key}.jsonl", rows(key, before + after))
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    assert [fit(tmp_path / "logs", out).returncode for out in (first, second)] == [0, 0]
    assert first.read_bytes() == second.read_bytes()

    history, needed = list(messages("new", steps("new")[0])), "value_new_2_12 = "
    assert needed in compacted(history, 6000, settings={"local.model": str(first)})
    assert needed not in compacted(history, 6000)


def test_too_little_data_is_said_and_nothing_is_written(tmp_path):
    save(tmp_path / "logs" / "a.jsonl", rows("a", reading(["Login"])))
    outcome = fit(tmp_path / "logs", tmp_path / "weights.json")
    assert outcome.returncode == 1
    assert "too little data" in outcome.stderr
    assert not (tmp_path / "weights.json").exists()


def test_compacting_loads_nothing_that_fits():
    script = (
        "import sys, jevfold; from jevfold.demo import conversation;"
        "assert jevfold.compact(conversation()).stats.calls_folded;"
        "print([name for name in sys.modules if 'fitting' in name or 'autograd' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_of_a_very_long_history_an_old_passage_is_ranked_once_it_is_named_again():
    def listing(n):
        return "\n".join(f"row {n}.{line} of an old listing" for line in range(50))

    old = ("Read", {"file_path": "src/fees.py"}, "def settle_late_fees(book):\n    pass\n")
    steps = [old, *(("Read", {"file_path": f"{n}.txt"}, listing(n)) for n in range(600))]

    def ranked_files(last_command):
        given = list(messages("k", [*steps, ("Bash", {"command": last_command}, "ok")]))
        history = read_history(view_of(given).parts, {})
        spans = LocalJudge().rank(history, 10**6).spans
        pieces = {history.rows.piece[span.start] for span in spans}
        return {history.units[history.pieces[piece].unit].path for piece in pieces}

    assert ranked_files("ls") & {"src/fees.py", "599.txt"} == {"599.txt"}
    assert "src/fees.py" in ranked_files("grep -rn settle_late_fees .")
