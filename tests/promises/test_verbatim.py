"""Every character of output is original text in its original order, or part of a marked note."""

import json
import re

from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import Call, Result
from promises.cases import CONVERSATION, on_random_cases
from promises.reading import (
    FORGED_ID,
    ID,
    LABEL,
    Fold,
    is_note,
    listed_in,
    log_in,
    logs_in,
    real_calls,
    said_in,
    sendable,
    split_folds,
)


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
    def unfolded(text):
        folds, rest = split_folds(text)
        assert not (folds and rest)
        return original_behind(folds[0], case) if folds else text

    unmet = map(sendable, said_in(case.whole))
    for text in said_in(case.after):
        assert is_note(text) or not text or unfolded(text).strip() in unmet
    unmet = ((p.call_id, sendable(p.text)) for p in case.whole if isinstance(p, Result))
    for part in case.after:
        if isinstance(part, Result) and part.text and not log_in(part) and not is_note(part.text):
            assert (part.call_id, unfolded(part.text)) in unmet


@on_random_cases
def test_all_under_an_entry_is_its_own_calls_text_and_numbered_rightly(case):
    for log in logs_in(case.after):
        listing = case.archive.get(CONVERSATION, [log.id])[log.id]
        listed = [item for item in listed_in(listing) if item.get("shown")]
        for item, entry in zip(listed, log.entries, strict=True):
            if "tool" in item:
                assert entry.startswith(item["tool"])
                check_entry(entry, item["id"], case)


def check_entry(entry, call_id, case):
    (call,) = (part for part in case.whole if isinstance(part, Call) and part.id == call_id)
    texts = [
        part.text for part in case.whole if isinstance(part, Result) and part.call_id == call_id
    ]
    texts += [json.dumps(v, ensure_ascii=False, indent=0) for v in call.arguments.values()]
    texts += map(str, call.arguments.values())
    everything = sendable("\n".join(texts))
    head, *lines = entry.split("\n")
    id = [None, *re.findall(ID + r": [^\]]* lines?\b", head)][-1]
    while lines:
        line = lines.pop(0)
        if (label := LABEL.fullmatch(line)) and id:
            numbers = range(int(label[1]), int(label[2] or label[1]) + 1)
            shown = [(number, lines.pop(0), bool(label[3])) for number in numbers]
            count = case.archive.get(CONVERSATION, [id])[id].text.count("\n") + 1
            original_behind(Fold(id, count, None, shown), case)
        elif (marker := re.fullmatch(ID + r": .*\]", line)) and marker[1] != FORGED_ID:
            id = marker[1]
        elif line.startswith("=> "):
            assert line[3:].removesuffix("…") in re.sub(r"\x1b\[\d*m", "", everything)
        elif not re.fullmatch(r"\[\w+(?: \d+(?:-\d+| part)?)?\]", line):
            assert line in everything


@on_random_cases
def test_a_real_call_is_as_it_was_made(case):
    made = {part.id: part for part in case.whole if isinstance(part, Call)}
    for part in real_calls(case.after):
        arguments = without_surrogates(dict(made[part.id].arguments))
        assert (part.tool, without_surrogates(dict(part.arguments))) == (
            made[part.id].tool,
            arguments,
        )
