"""Every word of every row. A name is a word that is plainly no English: an identifier, a file."""

from typing import NamedTuple

import numpy as np

from jevfold.core.text.rows import Bools, Ints, Rows, dense_ids, mix

MIN_WORD_BYTES = 4
_MIN_NAME_BYTES = 6
_MAX_EXTENSION_BYTES = 4
_LOWER, _UPPER, _OTHER = 1, 2, 4
_CLASS_OF_BYTE = bytes(
    _LOWER * char.islower() + _UPPER * char.isupper() + _OTHER * (char.isdigit() or char in b"_-")
    for char in (bytes([byte]) for byte in range(256))
)


class Parts(NamedTuple):
    """The runs of letters in each distinct word: `parse` and `Header` in `parseHeader`."""

    word: Ints
    start: Ints
    length: Ints


class Words:
    """Arrays with one entry for each occurrence, in order. `id` is equal for equal words."""

    def __init__(self, rows: Rows) -> None:
        classes = np.frombuffer(b"\0" + rows.data.translate(_CLASS_OF_BYTE), np.uint8)
        self.start, self.length = _long_runs(classes)
        has_extension = self._add_extensions(rows, classes[1:])

        hashes = rows.load(self.start, self.length)
        longer = np.flatnonzero(self.length > 8)
        hashes[longer] = rows.fingerprint(self.start[longer], self.length[longer], samples=4)
        self.id: Ints = dense_ids(mix(hashes))
        self.count = int(self.id.max(initial=-1)) + 1
        self.first_of_row: Ints = np.append(np.searchsorted(self.start, rows.start), len(self.id))
        self.row: Ints = np.repeat(np.arange(len(rows)), np.diff(self.first_of_row))

        self.example: Ints = np.zeros(self.count, np.intp)
        """For each id, one of its occurrences."""
        self.example[self.id] = np.arange(len(self.id))
        self._describe(rows, classes[1:], has_extension[self.example])

    def _add_extensions(self, rows: Rows, classes: np.ndarray) -> Bools:
        """A file name is one word with its extension. Returns which words have one."""
        dot = self.start + self.length
        dotted = np.flatnonzero((rows.bytes[dot] == ord(".")) & (self.length >= _MIN_NAME_BYTES))
        after = classes[dot[dotted, None] + 1 + np.arange(_MAX_EXTENSION_BYTES + 1)]
        is_extension = (after[:, 0] == _LOWER) & ~after.all(axis=1)
        files = dotted[is_extension]
        self.length[files] += 1 + after[is_extension].argmin(axis=1)
        has_extension = np.zeros(len(dot), bool)
        has_extension[files] = True
        return has_extension

    def _describe(self, rows: Rows, classes: np.ndarray, has_extension: Bools) -> None:
        start, length = self.start[self.example], self.length[self.example]
        offsets = np.cumsum(length) - length
        spelling = classes[np.repeat(start - offsets, length) + np.arange(length.sum())]
        hump = np.append((spelling[:-1] == _LOWER) & (spelling[1:] == _UPPER), False)
        hump[offsets + length - 1] = False

        def any_of(flags: Bools) -> Bools:
            return np.logical_or.reduceat(flags, offsets) if self.count else has_extension

        self.has_extension, self.is_camel = has_extension, any_of(hump)
        self.has_lower = any_of(spelling == _LOWER)
        self.is_capitalised: Bools = classes[start] == _UPPER
        self.begins_with_letter: Bools = classes[start] != _OTHER
        self.is_name: Bools = (length >= _MIN_NAME_BYTES) & (
            has_extension | self.is_camel | any_of(spelling == _OTHER)
        )
        self._data = rows.data

        is_letter = (spelling == _LOWER) | (spelling == _UPPER)
        is_boundary = ~is_letter
        is_boundary[1:] |= hump[:-1] | ~is_letter[:-1]
        is_boundary[offsets] = True
        bounds = np.flatnonzero(is_boundary)
        sizes = np.diff(bounds, append=len(spelling))
        bounds, sizes = bounds[sizes >= MIN_WORD_BYTES], sizes[sizes >= MIN_WORD_BYTES]
        word = np.searchsorted(offsets, bounds, "right") - 1
        self.parts = Parts(word, start[word] + bounds - offsets[word], sizes)

    def spelling(self, id: int) -> str:
        at = self.example[id]
        return self._data[self.start[at] : self.start[at] + self.length[at]].decode()

    def at(self, positions: Ints) -> Ints:
        """The id of the word that begins at each position, or -1."""
        if not self.count:
            return np.full(len(positions), -1)
        found = np.minimum(np.searchsorted(self.start, positions), len(self.start) - 1)
        return np.where(self.start[found] == positions, self.id[found], -1)


def _long_runs(classes: np.ndarray) -> tuple[Ints, Ints]:
    """The start and length of each word. `classes` has one more entry in front than the text."""
    reach = MIN_WORD_BYTES - 1
    is_far_from_end = classes[:-reach] > 0
    for ahead in range(1, MIN_WORD_BYTES):
        is_far_from_end &= classes[ahead:][: len(is_far_from_end)] > 0
    first, last = np.flatnonzero(is_far_from_end[1:] != is_far_from_end[:-1]).reshape(-1, 2).T
    return first.copy(), last - first + reach
