"""The reasons that a preview gives are true of its plan, and cost a compaction nothing."""

import re

import pytest

import jevfold as library
from jevfold import demo
from rig.stories import listing, reads, story


@pytest.fixture
def decisions(jevfold, saved):
    def decisions(messages, *flags):
        return jevfold("preview", saved(messages), "--json", *flags).json()["decisions"]

    return decisions


def why_cut(decision):
    return " ".join(decision["why_cut"])


def result_lines(messages, decision):
    blocks = (block for message in messages for block in message["content"])
    result = next(block for block in blocks if block.get("tool_use_id") == decision["call_id"])
    return result["content"].split("\n")


@pytest.mark.parametrize("judge", ["local", "rules"])
@pytest.mark.parametrize("size", [[], ["-t", "4k"], ["-t", "300"]])
def test_every_cut_and_every_kept_passage_has_a_reason(decisions, judge, size):
    for decision in decisions(demo.conversation(), "--judge", judge, *size):
        assert bool(decision["why_cut"]) == (decision["action"] != "keep")
        assert bool(decision["why_kept"]) == (decision["action"] != "drop")
        for excerpt in decision["excerpts"]:
            assert len(excerpt["why_kept"]) == len(excerpt["kept"]) and all(excerpt["why_kept"])


def test_the_names_and_lines_that_earn_a_passage_its_place_stand_in_it(decisions):
    messages, quoted = demo.conversation(), 0
    for decision in (d for d in decisions(messages) if d["tool"] == "Read"):
        lines, result = result_lines(messages, decision), decision["excerpts"][-1]
        for (first, last), why in zip(result["kept"], result["why_kept"], strict=True):
            for words in re.findall(r"`(.+?)…?`", " ".join(why)):
                assert words in "\n".join(lines[first - 1 : last])
                quoted += 1
    assert quoted > 5


def test_the_best_passage_that_leaves_does_leave_and_ranks_below_the_edge(decisions):
    standing = re.compile(r"result lines (\d+)-(\d+), .* ranks (\d+).* runs out at the (\d+)")
    told = [(d, standing.search(why_cut(d))) for d in decisions(demo.conversation(), "-t", "6k")]
    told = [(decision, map(int, found.groups())) for decision, found in told if found]
    assert told
    for decision, (first, last, rank, edge) in told:
        assert not any(a <= first and last <= b for a, b in decision["excerpts"][-1]["kept"])
        assert rank >= edge


def test_a_copy_that_stays_elsewhere_is_named(decisions):
    calls = [("Read", {"file_path": "a.py"}, listing("a"))] * 2
    older = decisions(story(*calls), "-t", "5k", "--keep", "2")[1]
    assert "100% of what leaves is still in view, in unit 2." in older["why_cut"]
    assert "still in view" not in why_cut(decisions(reads("a", "b"), "-t", "5k", "--keep", "2")[1])


def test_only_lines_that_an_edit_replaced_are_said_to_be_replaced(decisions):
    old = "\n".join(listing("a").split("\n")[10:13])
    edit = ("Edit", {"file_path": "a.py", "old_string": old, "new_string": "pass"}, "Updated.")
    later = [("Read", {"file_path": f"{at}.py"}, listing(f"b{at}")) for at in range(30)]
    made = decisions(story(("Read", {"file_path": "a.py"}, listing("a")), edit, *later), "-t", 900)
    assert "A later edit or write replaced 3 lines of it." in made[1]["why_cut"]
    assert [d["unit"] for d in made if "replaced" in why_cut(d)] == [1]


def test_a_call_without_an_entry_is_told_from_one_that_has_one(decisions):
    calls = [d for d in decisions(reads(*map(str, range(60))), "-t", 1000) if d["tool"]]
    has_entry = [decision["note"].startswith("»") for decision in calls if decision["log"]]
    assert has_entry == ["only counted" not in why_cut(d) for d in calls if d["log"]]
    assert set(has_entry) == {True, False}


def test_the_rules_judge_shows_its_arithmetic(decisions):
    for decision in decisions(demo.conversation(), "--judge", "rules"):
        assert "× heat" in " ".join([*decision["why_cut"], *decision["why_kept"]])


def test_a_compaction_works_out_no_explanations(monkeypatch, jevfold, saved):
    monkeypatch.setattr("jevfold.planner.explaining._Explainer", None)
    monkeypatch.setattr("jevfold.judges.local.judge.merits", lambda *_: pytest.fail("explained"))
    assert library.compact(demo.conversation()).stats.calls_folded
    assert jevfold("compact", saved(demo.conversation())).json()
    with pytest.raises(TypeError):
        jevfold("preview", "saved.json")
