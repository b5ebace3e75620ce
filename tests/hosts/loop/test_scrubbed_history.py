"""What a caller has taken out of its history does not come back."""

import json
import re

import pytest

import jevfold
from jevfold.core.original import id_of
from rig.messages import assistant, code, reads, step, user

SECRET = "sk_live_only_an_example"
OUTPUT = "\n".join([code("before", 200), f"PAYMENT_SECRET_KEY={SECRET}", code("after", 200)])
WORK = [*reads(40), assistant("Done."), user("Go on.")]


def history(output):
    return [user("Check it."), *step("Bash", output, id="env", command="printenv"), *WORK]


@pytest.mark.parametrize(
    "changed", [history("[removed]"), [user("Check it.")]], ids=["scrubbed", "rewound"]
)
def test_neither_recall_nor_automatic_recall_gives_it_in_any_process(tmp_path, changed):
    def compactor():
        return jevfold.Compactor(window_tokens=40_000, archive=tmp_path)

    first = compactor()
    assert SECRET not in json.dumps(first.prepare(history(OUTPUT), "c"))
    assert SECRET in compactor().recall("PAYMENT_SECRET_KEY", "c")

    sent = first.prepare([*changed, assistant("Ok."), user("Is PAYMENT_SECRET_KEY set?")], "c")
    assert SECRET not in json.dumps(sent)
    for asking in (first, compactor()):
        assert SECRET not in asking.recall("PAYMENT_SECRET_KEY", "c")
        assert SECRET not in asking.recall(id_of(OUTPUT), "c")

    first.prepare(history(OUTPUT), "c")
    assert SECRET in compactor().recall("PAYMENT_SECRET_KEY", "c")


def test_while_a_history_only_grows_all_that_ever_left_it_can_be_recalled():
    done = []
    compactor = jevfold.Compactor(window_tokens=40_000, on_compaction=done.append)
    grown = history(OUTPUT)
    grown[2] = grown[2] | {"trace_ref": "x1"}
    first_ids = re.findall(r"\[jevfold (\w{10})", str(compactor.prepare(grown, "c")))
    for round in range(2):
        grown += [*reads(40, f"more{round}_"), assistant("Done."), user("Go on.")]
        compactor.prepare(grown, "c")
    assert len(done) == 3
    assert not any("Recall failed" in compactor.recall(id, "c") for id in first_ids)
    assert "x1" in compactor.recall("trace_ref", "c")
