"""The lines that a fold keeps wherever they are: imports, exports and declarations."""

import re

import numpy as np

from jevfold.core.history import History
from jevfold.core.text.rows import Bools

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
    """Among the `wanted` rows."""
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
