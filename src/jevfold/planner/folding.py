"""Cut passages from a piece, and write the units that keep their own place."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from jevfold.core import markers
from jevfold.core.history import History, Unit
from jevfold.core.markers import Fold, Passage
from jevfold.core.original import Original, id_of
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.rows import Rows
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.view import Call, Media
from jevfold.planner.selection import Selection

Folds = dict[int, tuple[str, list[Passage]]]
"""For each piece that is not shown as it was: what is shown of it, and its passages."""


class Written(NamedTuple):
    """One unit as the model will see it. `texts` and `arguments` hold only what changed."""

    tokens: int
    texts: dict[int, str]
    arguments: dict[int, dict[str, Any]]
    folds: Folds


class OriginalsOfPieces(dict[int, Original]):
    """Each piece's original, hashed when it is first needed."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._first_lines: list[int] = history.rows.first_line.tolist()

    def __missing__(self, number: int) -> Original:
        piece = self._history.pieces[number]
        unit = self._history.units[piece.unit]
        text = json.dumps(piece.value, default=str) if piece.kind == "media" else piece.original
        source = source_of(unit)
        if piece.kind in ("argument", "media"):
            source += f" ({piece.name})"
        kind = "text" if unit.is_text else piece.kind  # only such an original unfolds into a text
        kind = "json" if piece.as_given else kind
        self[number] = Original(id_of(text), kind, source, text, self._first_lines[number])
        return self[number]


def source_of(unit: Unit) -> str:
    return f"{unit.tool} {unit.target}".strip() or unit.kind


@upholds(Promise.VERBATIM)
def write_in_place(unit: Unit, selection: Selection, originals: OriginalsOfPieces) -> Written:
    history = selection.history
    if not unit.was_folded and selection.whole.issuperset(unit.pieces):
        return Written(unit.tokens, {}, {}, {})
    written = Written(0, {}, {}, {})
    tokens = unit.frame_tokens
    values: list[Any] = []
    for number in unit.pieces:
        piece = history.pieces[number]
        shown, part = piece.original, history.parts[piece.part]
        if number not in selection.whole:
            shown, _ = written.folds[number] = fold_of(number, selection, originals)
        if piece.kind == "argument":
            values.append(piece.value)
        elif shown != (piece.text if isinstance(part, Media | Call) else part.text):
            written.texts[piece.part] = shown
        tokens += history.piece_tokens[number] if shown is piece.text else estimate_tokens(shown)
    call = history.parts[unit.parts[0]]
    if isinstance(call, Call) and values != list(call.arguments.values()):
        written.arguments[unit.parts[0]] = dict(zip(call.arguments, values, strict=True))
    return written._replace(tokens=tokens)


def fold_of(
    number: int, selection: Selection, originals: OriginalsOfPieces
) -> tuple[str, list[Passage]]:
    history, id = selection.history, originals[number].id
    piece = history.pieces[number]
    if piece.kind == "media":
        return markers.note(id, f"{piece.name} folded"), []
    passages = passages_of(history.rows, selection.runs(history.rows_of(number)))
    fold = Fold(id, None, passages, piece.refolds)
    return markers.write_fold(fold, history.rows.line_count.item(number)), passages


def passages_of(rows: Rows, runs: Iterable[tuple[int, int]]) -> list[Passage]:
    passages = []
    for start, end in runs:
        while start < end and not rows.length[start] and not rows.partial[start]:
            start += 1
        while start < end and not rows.length[end - 1] and not rows.partial[end - 1]:
            end -= 1
        # The stretches of a huge line that is not shown whole stand apart, labelled as such.
        whole_start, whole_end = start, end
        while whole_start < end and not rows.begins_line[whole_start]:
            whole_start += 1
        while whole_end > whole_start and rows.next[whole_end - 1] == rows.end[whole_end - 1]:
            whole_end -= 1
        bounds = (
            (start, whole_start, True),
            (whole_start, whole_end, False),
            (whole_end, end, True),
        )
        passages += [
            Passage(
                rows.line.item(left), rows.line.item(right - 1), rows.text(left, right), partial
            )
            for left, right, partial in bounds
            if left < right
        ]
    return passages
