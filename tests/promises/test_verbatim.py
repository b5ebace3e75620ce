"""Every character of output is original text in its original order, or part of a marked note."""

import re

from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import Call, Result, Text
from promises.cases import CONVERSATION, on_random_cases
from promises.reading import ID, is_note, sendable, split_folds


def original_behind(fold, case):
    original = case.archive.get(CONVERSATION, [fold.id])[fold.id]
    lines = dict(enumerate(sendable(original.text).split("\n"), original.first_line))
    assert fold.line_count == len(lines)
    previous, read_to = -1, 0
    for number, shown, is_part in fold.lines:
        assert number > previous or (is_part and number == previous)
        if is_part:
            read_to = lines[number].index(shown, read_to * (number == previous)) + len(shown)
        else:
            assert lines[number] in (shown, f"{number:6}\t{shown}")
        previous = number
    return sendable(original.text)


@on_random_cases
def test_texts_are_originals_or_their_passages_and_keep_their_order(case):
    unmet = (
        (getattr(part, "call_id", None), sendable(part.text))
        for part in case.whole
        if isinstance(part, Text | Result)
    )
    for part in case.after:
        if not isinstance(part, Text | Result):
            continue
        folds, text = split_folds(part.text)
        for fold in folds:
            original = original_behind(fold, case)
            if fold.argument is None:
                assert not text
                text = original
        if text and not all(map(is_note, text.split("\n"))):
            assert (getattr(part, "call_id", None), text) in unmet


@on_random_cases
def test_an_argument_is_whole_or_a_marker_and_never_half(case):
    made = {part.id: part for part in case.whole if isinstance(part, Call)}
    for part in case.after:
        if isinstance(part, Call):
            real = without_surrogates(dict(made[part.id].arguments))
            assert (part.tool, list(part.arguments)) == (made[part.id].tool, list(real))
            for key, value in without_surrogates(dict(part.arguments)).items():
                assert value == real[key] or re.fullmatch(ID + r"(: JSON)?\]", value)
