"""What is known of each row: its form, where else it stands, and what is hot around it."""

import numpy as np
from numpy.typing import NDArray

from jevfold.core.history import History
from jevfold.core.text.rows import Bools, Floats, Ints, dense_ids, mix
from jevfold.judges.local.heat import Heat
from jevfold.judges.local.network import STEPS, Inputs
from jevfold.judges.local.piece_features import Calls
from jevfold.judges.local.roles import NEVER, PROSE, Cast, Role

MIN_LINE_BYTES = 20
_DISTINCT_LINE_BYTES = 12
_OPENING_BYTES = 14
_ENDING_BYTES = 24
_FILE_KEY_BYTES = 8
_LINE_DIGITS = 4
_PLACES = 1 << 18

# Signals are whole numbers, four to a machine word, so that one running sum serves four of them.
Signals = NDArray[np.uint16]
_SIGNAL_STEPS = 255
_REACHES = (3, 14)
_LARGEST_SIGNAL = 0xFFFF // (2 * max(_REACHES) + 1)

_FIRST_BYTES = [b"#", b"/", b"})]", b"-*>", b"|", b"+", b"<", b"\"'`", b"0123456789"]
_FIRST_BYTES += [bytes(range(ord("A"), ord("Z") + 1))]
_LAST_BYTES = [b"{(:[", b",", b";)", b"."]
_OPENINGS = [
    [b"imp", b"fro", b"use", b"#in"],
    [b"- ["],
    [b"## ", b"###"],
    [b"ret"],
    [b"if ", b"for"],
    [b"con", b"let", b"var"],
    [b"ass", b"exp", b"t.E", b"t.F"],
    [b"// ", b"/* ", b"/**"],
    [b"it(", b"tes", b"des"],
]


def repeats(history: History, cast: Cast, scored: Ints) -> tuple[list[np.ndarray], Floats]:
    """Where else each row's line stands; and signals of that, which its neighbours share."""
    rows = history.rows
    line, piece = rows.identity[scored], rows.piece[scored]
    age_of = np.append(cast.age, NEVER)

    def last_piece(*roles: Role) -> Ints:
        return _last_piece(line, piece, cast.playing(*roles))

    old, new = last_piece(Role.OLD_TEXT), last_piece(Role.NEW_TEXT, Role.CONTENT)
    argument = last_piece(Role.COMMAND, Role.PATH, Role.BRIEF, Role.DESCRIPTION, Role.ARGUMENT)
    shown = last_piece(Role.READ, Role.RECEIPT, Role.OUTPUT, Role.MATCHES)

    # Two rows in a run are rarely equal by chance, so this finds newer copies of a passage.
    hashes = mix(line.astype(np.uint64), 1)
    pair = dense_ids(mix(hashes, np.roll(line, -1).astype(np.uint64)))
    has_newer_copy = _last_piece(pair, piece, np.ones(len(cast.age), bool)) > piece
    has_newer_copy |= np.roll(has_newer_copy, 1) & (np.maximum(shown, new) > piece)

    is_distinct = rows.length[scored] >= _DISTINCT_LINE_BYTES
    is_replaced = (old > piece) & (old > new) & (old > shown)
    count, edited = np.bincount(line)[line], np.maximum(old, new)
    edited_lately = (is_distinct & (edited >= 0)) / (1 + age_of[edited] / 8) / np.sqrt(count)
    log_age = np.log1p(age_of, dtype=np.float32)

    first = np.zeros(len(rows), np.intp)
    first[line[::-1]] = piece[::-1]
    first, written, unit = first[line], np.maximum(new, argument), history.unit_of_piece
    is_source = (first == piece) & (written >= 0) & (unit[written] > unit[piece])
    copied_lately = (is_source & (rows.length[scored] >= MIN_LINE_BYTES)) / (
        1 + age_of[written] / 20
    )
    times_written = np.bincount(line, (cast.is_by_agent / (1 + cast.age / 20))[piece])
    columns = [
        np.log1p(count, dtype=np.float32),
        np.log1p(np.bincount(line, cast.role[piece] >= Role.NEW_TEXT), dtype=np.float32)[line],
        *(log_age[last] for last in (old, new, argument, shown)),
        new > piece,
        shown > piece,
        2 * np.log1p(times_written, dtype=np.float32)[line],
        log_age[first],
        cast.is_by_agent[first],
    ]
    signals = has_newer_copy, is_replaced & is_distinct, edited_lately, copied_lately
    return columns, np.array(signals, np.float32)


def likenesses(history: History, cast: Cast, scored: Ints) -> Floats:
    """Whether the agent lately changed or wrote other rows that begin alike, and how usual that is.

    One change is often made in many places.
    """
    rows = history.rows
    length, piece = rows.length[scored], rows.piece[scored]
    compared = np.minimum(length, _OPENING_BYTES)
    opening = dense_ids(mix(rows.fingerprint(rows.content[scored], compared, 2)))
    weight = (length >= _OPENING_BYTES) / np.sqrt(np.bincount(opening))[opening]
    signals = [weight / 2]
    for roles, half_life in (
        ((Role.OLD_TEXT,), 8),
        ((Role.NEW_TEXT, Role.CONTENT), 8),
        ((Role.COMMAND, Role.BRIEF), 30),
    ):
        own = (cast.playing(*roles) / (1 + cast.age / half_life))[piece]
        signals.append(weight * (np.bincount(opening, own)[opening] - own))
    return np.array(signals, np.float32)


def quotations(history: History, cast: Cast, scored: Ints) -> Floats:
    """Whether another piece lately held the row after a prefix, as a search or a diff does."""
    rows = history.rows
    compared = np.minimum(rows.length, _ENDING_BYTES)
    ending = dense_ids(rows.fingerprint(rows.content + rows.length - compared, compared, 3))
    weight = (rows.length > _DISTINCT_LINE_BYTES) / np.sqrt(np.bincount(ending))[ending]
    own, own_ending, weight = rows.piece[scored], ending[scored], weight[scored]
    signals = []
    for roles, half_life in (
        ((Role.MATCHES, Role.OUTPUT), 6),
        ((Role.REPORT, Role.BRIEF, *PROSE), 40),
        ((Role.READ,), 8),
    ):
        among = np.flatnonzero(cast.playing(*roles)[rows.piece])
        endings, holders = ending[among], rows.piece[among]
        first, last = np.full((2, len(rows)), -1, np.int32)
        last[endings], first[endings[::-1]] = holders, holders[::-1]
        newest, oldest = last[own_ending], first[own_ending]
        other = np.where(newest != own, newest, np.where(oldest < own, oldest, -1))
        signals.append(weight * np.append(1 / (1 + cast.age / half_life), 0)[other])
    return np.array(signals, np.float32)


def references(history: History, cast: Cast, calls: Calls, scored: Ints) -> Floats:
    """Whether anything lately pointed at the row as `file:line`."""
    rows = history.rows
    colons = np.flatnonzero(rows.bytes[_FILE_KEY_BYTES:] == ord(":")) + _FILE_KEY_BYTES
    colons = colons[rows.bytes[colons + 1] - ord("0") < 10]
    line, in_number = np.zeros(len(colons), np.uint64), np.ones(len(colons), bool)
    for place in range(1, _LINE_DIGITS + 1):
        digit = rows.bytes[colons + place] - ord("0")
        in_number &= digit < 10
        line = np.where(in_number, line * 10 + digit, line)

    def slots(files: np.ndarray, lines: np.ndarray) -> Ints:
        return (mix(mix(files, 1), lines) % np.uint64(_PLACES)).astype(np.intp)

    files = rows.load(colons - _FILE_KEY_BYTES, np.full(len(colons), _FILE_KEY_BYTES))
    piece = rows.start[rows.first_row[:-1]].searchsorted(colons, "right") - 1
    lately = np.zeros(_PLACES, np.float32)
    lately[slots(files, line)] = 1 / (1 + cast.age[piece] / 15)
    keys = [
        int.from_bytes(path.encode(errors="replace")[-_FILE_KEY_BYTES:], "little")
        for path in calls.paths
    ]
    file = np.array(keys, np.uint64)[calls.path[history.unit_of_piece]][rows.piece[scored]]
    is_numbered = rows.body[scored] > rows.start[scored]
    found: Floats = lately[slots(file, rows.line[scored].astype(np.uint64))] * is_numbered
    return found


def signals_of_rows(history: History, heat: Heat, scored: Ints, more: list[Floats]) -> Signals:
    """The heat of each row's words, and then the other signals."""
    words = history.words
    bounds = words.first_of_row
    lanes = []
    totals = np.zeros(len(words.id) + 1, np.uint64)
    for lane in _packed(heat.signals).view(np.uint64).T:
        np.cumsum(np.ascontiguousarray(lane).take(words.id), out=totals[1:])
        lanes.append(totals[bounds[scored + 1]] - totals[bounds[scored]])
    signals: Signals = np.hstack([np.column_stack(lanes).view(np.uint16), _packed(np.array(more))])
    return signals.clip(0, _LARGEST_SIGNAL)


def neighbourhoods(signals: Signals, piece: Ints, pieces: int) -> tuple[list[Inputs], Inputs]:
    """Each row's signals and their means over its neighbours; and the means of each piece."""
    totals = np.zeros((len(signals) + 1, signals.shape[1] // 4), np.uint64)
    np.cumsum(signals.view(np.uint64), axis=0, out=totals[1:])
    bounds = np.searchsorted(piece, np.arange(pieces + 1))
    at, top, bottom = np.arange(len(signals)), bounds[piece], bounds[piece + 1]
    means = [_root_mean(signals, np.ones(1))]
    for reach in _REACHES:
        start, end = np.maximum(at - reach, top), np.minimum(at + reach + 1, bottom)
        sums = totals.take(end, axis=0) - totals.take(start, axis=0)
        means.append(_root_mean(sums.view(np.uint16), end - start))
    sizes = np.diff(bounds)
    of_pieces = np.zeros((pieces, signals.shape[1]), np.uint32)
    of_pieces[sizes > 0] = np.add.reduceat(signals, bounds[:-1][sizes > 0], dtype=np.uint32)
    return means, _root_mean(of_pieces, np.maximum(sizes, 1))


def form(history: History, scored: Ints) -> list[np.ndarray]:
    rows = history.rows
    piece, length, content = rows.piece[scored], rows.length[scored], rows.content[scored]
    from_start, to_end = scored - rows.first_row[piece], rows.first_row[piece + 1] - 1 - scored
    indent = content - rows.body[scored]
    declares = np.zeros(len(rows), bool)
    declares[history.declarations.row] = True
    first, last = rows.bytes[content], rows.bytes[content + length - 1]
    opening = rows.load(content, np.minimum(length, 3)).astype(np.int32)
    is_blank = np.append(rows.length == 0, True)
    words = np.diff(history.words.first_of_row)[scored]
    is_head = declares[scored] | (is_blank[scored - 1] & (indent == 0))
    heads = np.flatnonzero(is_head | (np.diff(piece, prepend=-1) > 0))
    block_rows = np.diff(heads, append=len(scored))
    in_block = np.arange(len(scored)) - np.repeat(heads, block_rows)
    counts = [length, from_start, to_end, np.minimum(rows.line[scored], 2000), indent, words]
    counts += [in_block, np.repeat(block_rows, block_rows)]
    return [
        *(np.log1p(count, dtype=np.float32) for count in counts),
        length >= MIN_LINE_BYTES,
        from_start / np.maximum(from_start + to_end, 1),
        rows.weight[scored] / (rows.next[scored] - rows.body[scored]) / 10,
        rows.body[scored] > rows.start[scored],
        is_blank[scored - 1],
        is_blank[scored + 1],
        declares[scored],
        indent == 0,
        indent < np.roll(indent, -1),
        indent < np.roll(indent, 1),
        *(_is_any(first, list(group)) for group in _FIRST_BYTES),
        *(_is_any(last, list(group)) for group in _LAST_BYTES),
        *(_is_any(opening, [int.from_bytes(w, "little") for w in words]) for words in _OPENINGS),
    ]


def _is_any(values: np.ndarray, wanted: list[int]) -> Bools:
    found: Bools = (values == np.array(wanted, values.dtype)[:, None]).any(axis=0)
    return found


def _last_piece(key: Ints, piece: Ints, among: Bools) -> Ints:
    """For each row, the newest of those pieces that holds its key, or -1."""
    rows = np.flatnonzero(among[piece])
    last = np.full(key.max(initial=0) + 1, -1)
    last[key[rows]] = piece[rows]  # the last wins
    return last[key]


def _packed(signals: Floats) -> Signals:
    packed = np.zeros((signals.shape[1], -(-len(signals) // 4) * 4), np.uint16)
    packed[:, : len(signals)] = (np.minimum(signals, 2) * _SIGNAL_STEPS + 0.5).T
    return packed


def _root_mean(sums: np.ndarray, counts: np.ndarray) -> Inputs:
    means = sums.astype(np.float32)
    means *= ((2 * STEPS) ** 2 / _SIGNAL_STEPS / counts).astype(np.float32)[:, None]
    return np.sqrt(means, out=means).astype(np.uint8)
