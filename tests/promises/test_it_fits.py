"""The target is met whenever anything can meet it. Markers never nest. A repeat changes nothing."""

import re
from dataclasses import replace

from jevfold.core.text.surrogates import without_surrogates
from promises.cases import CONVERSATION, on_random_cases
from promises.formats import FORMATS
from promises.reading import FORGED_ID, ID, reachable

TWO_NOTES = 90


@on_random_cases
def test_the_limit_is_met_or_the_result_says_why_not(case):
    stats, limit = case.plan.stats, case.options.target_tokens or case.options.ceiling_tokens
    # The plugin joins the texts of a result that it rebuilds, which saves a little on each.
    joined = sum(len(d.excerpts) > 1 for d in case.plan.decisions) * (
        case.format is FORMATS["plugin"]
    )
    # A log's reasoning is priced for the provider that needs the most.
    reasoned = len(case.plan.edits.logs) * (case.format is FORMATS["chat"])
    saved = stats.tokens_after - replace(case, given=case.output).size
    assert 0 <= saved <= 4 * joined + 26 * reasoned
    if limit is not None:
        assert (stats.tokens_after > limit) == bool(stats.shortfall)
        assert not stats.shortfall or case.options.keep or limit < TWO_NOTES


@on_random_cases
def test_an_output_compacted_again_is_unchanged(case):
    assert replace(case, given=case.output).output == case.output


@on_random_cases
def test_a_history_within_its_target_is_unchanged(case):
    assert case.at(case.size).output == without_surrogates(case.given)


@on_random_cases
def test_one_recall_reaches_the_original_behind_any_fold(case):
    for original in reachable(case.after, case.archive, CONVERSATION).values():
        if original.kind != "ledger":
            inner = set(re.findall(ID + r"(?:\]|: \d+ of)", original.text))
            assert inner <= {FORGED_ID}
