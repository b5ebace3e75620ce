"""What a fold keeps of each text: its first and last lines, its structure, and test failures."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.core.text.rows import Bools
from jevfold.judges import whole_spans
from jevfold.judges.rules.runs import RunsOfTests
from jevfold.settings.schema import RulesSettings


class Folds:
    """The folds of the given units. A stretch of a huge line counts as a line."""

    def __init__(
        self, history: History, units: Iterable[Unit], runs: RunsOfTests, rules: RulesSettings
    ) -> None:
        self._history, rows = history, history.rows
        first, stop = rows.first_row[:-1], rows.first_row[1:]
        stop = stop - (rows.end[stop - 1] == rows.start[stop - 1])  # a last newline adds no line
        is_long = stop - first > rules.whole_lines
        self._is_long: list[bool] = is_long.tolist()
        is_cut = np.zeros(len(first), bool)
        is_cut[[p for unit in units for p in unit.pieces if history.pieces[p].divisible]] = True
        wanted = (is_cut & is_long)[rows.piece]

        row = np.arange(len(rows))
        kept = structural_rows(history, wanted)
        kept |= row - first[rows.piece] < rules.head_lines
        kept |= stop[rows.piece] - row <= rules.tail_lines
        for piece, failures in runs.failures.items():
            for at in failures:
                kept[at : min(at + 1 + rules.failure_lines, stop[piece])] = True
        kept &= wanted

        joins_next = np.append(kept[:-1] & kept[1:] & (rows.piece[:-1] == rows.piece[1:]), False)
        starts = np.flatnonzero(kept & ~np.roll(joins_next, 1))
        self._starts: list[int] = starts.tolist()
        self._ends: list[int] = (np.flatnonzero(kept & ~joins_next) + 1).tolist()
        self._first_run: list[int] = np.searchsorted(starts, rows.first_row).tolist()

    def spans(self, unit: Unit, reason: str) -> Iterator[Span]:
        """An image leaves, and so does a long argument that is no text and cannot be cut."""
        for number in unit.pieces:
            piece = self._history.pieces[number]
            if self._is_long[number] and not piece.refolds:
                for run in range(self._first_run[number], self._first_run[number + 1]):
                    yield Span(self._starts[run], self._ends[run], reason)
            elif piece.kind != "media":
                yield from whole_spans(self._history, [number], reason)


_IMPORTS = {
    b"import": rb"[ (]",
    b"from": rb" [\w.]+ import ",
    b"export": rb" ",
    b"exports.": rb"",
    b"module": rb"(?:\.exports| [A-Z]\w)",
    b"require": rb"(?:_relative|_once)?[ (]['\"]",
    b"#include": rb"",
    b"#import": rb"",
    b"#define": rb" ",
    b"@import": rb" ",
    b"} from": rb" ['\"]",
    b"__all__": rb"",
    b"use": rb" \w+(?:::|\\|;)",
    b"using": rb" (?:static |namespace )?[\w.:]+(?:;| = )",
    b"package": rb" [\w.]+;?\r?\n",
    b"namespace": rb" [\w.\\]+ ?[;{\r\n]",
    b"extern": rb" ",
    b"mod": rb" \w+ ?[;{]",
}
_DECLARATIONS = {
    b"def": rb"(?:p|module)? [\w.?!]+(?:\(| do|\r?\n)",
    b"class": rb" [A-Z]",
    b"suspend": rb" fun ",
    b"impl": rb"[ <]",
    b"extension": rb" [A-Z]",
    b"typedef": rb" ",
    b"template": rb" ?<",
    b"declare": rb" (?:module|global|namespace|const|let|var) ",
    b"pub": rb"(?:\(\w+\))? (?:use|mod|const|static) ",
    b"CREATE": rb" [A-Z]",
    **dict.fromkeys(
        b"public private protected internal static abstract override virtual".split(),
        rb" [^=;(\n]{1,200}\(",
    ),
}
_UNINDENTED = dict.fromkeys(b"const let var val".split(), rb" (?:[\w$]+ ?[=:;]|[{\[(]|\w+ \w)")
_NO_STATEMENT = rb"(?!(?:if|for|foreach|while|switch|catch|with|else|return|await|new|match)\b)"
# A function or method that opens with its type or its name, as in C, Java or a JavaScript class.
_SIGNATURE = re.compile(
    _NO_STATEMENT + rb"(?:[\w:<>\[\]*&,]++ ){0,6}[*&]?[\w:~$]++(?:<[^\n(]{1,80}>)?"
    rb"\([^()\n\"';]{0,300}+\)(?:[: ][^\n=(;]{0,200})?\{\r?\n"
)
_TYPED_HEAD = re.compile(rb"(?:[\w:<>*&]++ ){1,6}[*&]?[\w:~]++\([^()\n\"';]{0,300}+\);?\r?\n")


def structural_rows(history: History, wanted: Bools) -> Bools:
    """Which of the `wanted` rows are imports, exports or declarations."""
    rows = history.rows
    is_structural = np.zeros(len(rows), bool)
    is_structural[history.declarations.row] = True
    rest = np.flatnonzero(wanted & rows.begins_line & ~is_structural & (rows.length > 2))
    start = rows.content[rest]
    opening = rows.load(start, rows.length[rest].clip(max=3)).astype(np.intp)
    last, is_unindented = rows.bytes[start + rows.length[rest] - 1], start == rows.body[rest]
    searches = (
        _by_keyword(_IMPORTS | _DECLARATIONS, opening, np.True_),
        _by_keyword(_UNINDENTED, opening, is_unindented),
        (_SIGNATURE, last == ord("{")),
        (_TYPED_HEAD, is_unindented & ((last == ord(")")) | (last == ord(";")))),
    )
    for pattern, is_candidate in searches:
        starts = start[is_candidate].tolist()
        matches = np.array([pattern.match(rows.data, at) is not None for at in starts], bool)
        is_structural[rest[is_candidate][matches]] = True
    return is_structural & wanted


def _by_keyword(
    rests: dict[bytes, bytes], opening: np.ndarray, allowed: Bools | np.bool_
) -> tuple[re.Pattern[bytes], Bools]:
    pattern = re.compile(b"|".join(re.escape(keyword) + rest for keyword, rest in rests.items()))
    openings = [int.from_bytes(keyword[:3], "little") for keyword in rests]
    return pattern, allowed & np.isin(opening, openings, kind="sort")
