"""Every line of every piece, in one buffer with parallel arrays, so that work is vectorised.

A row is a line, or a stretch of a huge line that ends between characters.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from jevfold.core.limits import MAX_BYTES, MAX_LINES, check_limit
from jevfold.core.original import Original, gutter_of
from jevfold.core.text.surrogates import encode
from jevfold.core.text.tokens import byte_weights

Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float32]
Reals = NDArray[np.float64]
Hashes = NDArray[np.uint64]

HUGE_LINE_BYTES = 1500
_STRETCH_BYTES = 400
_BLOCK_BYTES = 1 << 18
_PADDING = b"\0" * 16
_NEWLINE = 10
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Rows:
    """`listings[p]` says that piece p is known to show a file, so a bare `12<tab>` is a gutter.

    `archived` are originals that the texts may repeat, whose numbering must stay as it is.
    """

    def __init__(
        self, texts: Sequence[str], listings: Sequence[bool], archived: Iterable[Original] = ()
    ) -> None:
        check_limit(sum(map(len, texts)), MAX_BYTES, "characters")
        self.data, piece_starts = _joined(texts)
        self.bytes = np.frombuffer(self.data, np.uint8)
        is_newline = self.bytes == _NEWLINE
        check_limit(int(np.count_nonzero(is_newline)), MAX_LINES, "lines")
        self._split(np.flatnonzero(is_newline), piece_starts)
        self._find_gutters(texts, listings, {o.text: o.first_line for o in archived})
        self._weigh()

    def __len__(self) -> int:
        return len(self.start)

    def text(self, start: int, end: int) -> str:
        """The text of a run of rows, without gutters."""
        lefts, rights = self.body[start:end].tolist(), self.next[start:end].tolist()
        rights[-1] = self.end.item(end - 1)
        if lefts[1:] == rights[:-1]:
            return self.data[lefts[0] : rights[-1]].decode()
        bounds = zip(lefts, rights, strict=True)
        return b"".join([self.data[left:right] for left, right in bounds]).decode()

    def matching(self, pattern: re.Pattern[bytes], rows: range) -> list[int]:
        """Those of the rows in which a match begins."""
        found = pattern.finditer(self.data, self.start[rows.start], self.end[rows.stop - 1])
        positions = np.array([match.start() for match in found], np.intp)
        return sorted(set((np.searchsorted(self.start, positions, "right") - 1).tolist()))

    def load(self, positions: Ints, lengths: Ints) -> Hashes:
        """Up to eight bytes from each position, as one number."""
        loaded: Hashes = self._windows[positions] & _LOW_BYTES.take(lengths, mode="clip")
        return loaded

    def fingerprint(self, starts: Ints, lengths: Ints, samples: int) -> Hashes:
        """A hash of evenly spread samples. A collision can skew a score, and nothing else."""
        reach, mask = np.maximum(lengths - 8, 0), _LOW_BYTES.take(lengths, mode="clip")
        hashes = lengths.astype(np.uint64)
        for sample in range(samples):
            hashes = mix(hashes, self._windows[starts + reach * sample // (samples - 1)] & mask)
        return hashes

    @cached_property
    def _windows(self) -> Hashes:
        return np.ndarray((len(self.data) - 7,), "<u8", self.data, strides=(1,))

    @cached_property
    def content(self) -> Ints:
        """Where each row's text begins, after its gutter and indentation."""
        content = self.body.copy()
        indented = np.arange(len(self))
        for _ in range(64):
            byte = self.bytes[content[indented]]
            indented = indented[(byte == ord(" ")) | (byte == ord("\t"))]
            if not len(indented):
                break
            content[indented] += 1
        return np.minimum(content, self.end)

    @cached_property
    def length(self) -> Ints:
        """Bytes of content. A carriage return does not count."""
        length: Ints = self.end - self.content - (self.bytes[self.end - 1] == ord("\r"))
        return np.maximum(length, 0)

    @cached_property
    def identity(self) -> Ints:
        """Small numbers, equal for rows with the same content."""
        return dense_ids(self.fingerprint(self.content, self.length, samples=10))

    def _split(self, line_ends: Ints, piece_starts: Ints) -> None:
        line_starts = np.concatenate([[0], line_ends + 1])[:-1]
        huge = np.flatnonzero(line_ends - line_starts > HUGE_LINE_BYTES)
        cuts = [cut for at in huge for cut in self._cuts(int(line_starts[at]), int(line_ends[at]))]
        self.start: Ints = np.insert(line_starts, line_starts.searchsorted(cuts), cuts)
        self.next: Ints = np.concatenate([self.start, piece_starts[-1:]])[1:]
        ends_line = self.bytes[self.next - 1] == _NEWLINE
        self.end: Ints = self.next - ends_line
        self.begins_line: Bools = np.concatenate([[True], ends_line])[:-1]
        self.partial: Bools = ~(self.begins_line & ends_line)
        self.first_row: Ints = np.searchsorted(self.start, piece_starts)
        self.first_rows: list[int] = self.first_row.tolist()
        self.piece: Ints = np.repeat(np.arange(len(piece_starts) - 1), np.diff(self.first_row))
        line: Ints = np.cumsum(self.begins_line)
        self.line: Ints = line - line[self.first_row[self.piece]]  # until gutters are known
        self.line_count: Ints = self.line[self.first_row[1:] - 1] + 1

    def _cuts(self, start: int, end: int) -> Iterator[int]:
        while end - start > _STRETCH_BYTES * 3 // 2:
            limit = start + _STRETCH_BYTES
            start = self.data.rfind(b" ", limit - _STRETCH_BYTES // 4, limit) + 1 or limit
            while self.data[start] & 0xC0 == 0x80:  # inside a character
                start -= 1
            yield start

    def _find_gutters(
        self, texts: Sequence[str], listings: Sequence[bool], numbered: dict[str, int]
    ) -> None:
        """A gutter counts only where its number is the one that the fold's range gives the line."""
        self.first_line: Ints = np.ones(len(texts), np.intp)
        width, separator = np.zeros((2, len(texts)), np.intp)
        for piece in np.flatnonzero(self.line_count > 2).tolist():
            if gutter := gutter_of(texts[piece]):
                self.first_line[piece] = gutter.first_line
                if listings[piece] or gutter.padding or gutter.separator == "→":
                    width[piece] = len(gutter.padding + gutter.digits) if gutter.padding else 1
                    separator[piece] = int.from_bytes(gutter.separator.encode(), "little")
            if numbered and texts[piece] in numbered:
                self.first_line[piece] = numbered[texts[piece]]
        self.line += self.first_line[self.piece]
        rows = np.flatnonzero((separator[self.piece] > 0) & self.begins_line)
        number, piece_of_row = self.line[rows], self.piece[rows]
        digits = np.searchsorted(10 ** np.arange(1, 9), number, "right") + 1
        columns = np.maximum(width[piece_of_row], digits)
        after = np.minimum(self.start[rows] + columns, self.end[rows])
        wanted = separator[piece_of_row]
        separator_bytes = np.where(wanted > 0xFF, 3, 1)
        matches = self.load(after, separator_bytes) == wanted.astype(np.uint64)
        for place in range(int(columns.max(initial=0))):
            character = np.where(place < digits, number % 10 + ord("0"), ord(" "))
            matches &= (place >= columns) | (self.bytes[after - 1 - place] == character)
            number = number // 10
        self.body: Ints = self.start.copy()
        self.body[rows[matches]] = (after + separator_bytes)[matches]

    def _weigh(self) -> None:
        self.weight: Ints = np.empty(len(self), np.intp)
        """Of each row, without its gutter."""
        whole = np.zeros(len(self) + 1, np.intp)
        # In blocks, because summing widens every byte to four.
        firsts = self.start.searchsorted(range(0, len(self.data), _BLOCK_BYTES)).tolist()
        for first, stop in pairwise(sorted({*firsts, len(self)})):
            starts, bodies = self.start[first:stop], self.body[first:stop]
            before = max(starts[0] - 1, 0)  # a byte's weight depends on the one before it
            weights = byte_weights(self.data[before : self.next[stop - 1]])
            bounds = np.stack([starts, bodies], axis=1).ravel() - before
            sums = np.add.reduceat(weights, bounds, dtype=np.int32)
            self.weight[first:stop] = sums[1::2]
            whole[first + 1 : stop + 1] = sums[1::2] + np.where(bodies > starts, sums[::2], 0)
        self.piece_weight: Ints = np.diff(np.cumsum(whole)[self.first_row])

    def since(self, piece: int) -> "Rows":
        """The rows from this piece on, numbered from 0."""
        later, first = object.__new__(Rows), self.first_rows[piece]
        later.data = self.data[self.start[first] :]
        later.bytes = np.frombuffer(later.data, np.uint8)
        for name in ("start", "body", "end", "next"):
            setattr(later, name, getattr(self, name)[first:] - self.start[first])
        for name in ("begins_line", "partial", "line", "weight"):
            setattr(later, name, getattr(self, name)[first:])
        for name in ("line_count", "first_line", "piece_weight"):
            setattr(later, name, getattr(self, name)[piece:])
        later.piece, later.first_row = self.piece[first:] - piece, self.first_row[piece:] - first
        later.first_rows = later.first_row.tolist()
        return later


def _joined(texts: Sequence[str]) -> tuple[bytes, Ints]:
    """All as one buffer, and where each starts."""
    buffer, starts = io.BytesIO(), [0]
    for text in texts:
        buffer.writelines((encode(text), b"\n"))
        starts.append(buffer.tell())
    buffer.write(_PADDING)
    return buffer.getvalue(), np.array(starts)


def mix(hashes: Hashes, more: Hashes | int = 0) -> Hashes:
    mixed: Hashes = (hashes ^ more) * _MIX
    mixed ^= mixed >> np.uint64(29)
    return mixed


def sums_by(group: Ints, values: np.ndarray, groups: int = 0) -> Reals:
    return np.bincount(group, values, groups).astype(np.float64, copy=False)


def dense_ids(hashes: Hashes) -> Ints:
    """Number the distinct hashes from 0. Sorting them with their index beats an argsort."""
    index_bits = np.uint64(max(len(hashes), 1).bit_length())
    packed = hashes << index_bits
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    keys = packed >> index_bits
    packed -= keys << index_bits
    ids = np.zeros(len(hashes), np.intp)
    ids[packed[1:].view(np.int64)] = np.cumsum(keys[1:] != keys[:-1])
    return ids
