"""The floors for types and functions: signatures that are in use, bodies that were asked about."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from jevfold.core.history import History
from jevfold.core.ranking import Span
from jevfold.core.text.declarations import definition_end, signature_end

_IN_USE_TURNS = 100
_HALF_LIFE_TURNS = 20
_TYPE_WEIGHT = 6
_RESULT_MENTION_WEIGHT = 0.1
_MAX_SIGNATURES = 200
_FRESH_PROMPT_TURNS = 6
_MAX_BODIES = 8


class Definitions:
    """The newest declaration of each name, where it stands in tool traffic."""

    def __init__(self, history: History) -> None:
        self._history = history
        words, found = history.words, history.declarations
        named = found.word >= 0
        self._row = np.full(words.count, -1)
        np.maximum.at(self._row, found.word[named], found.row[named])
        self._is_type = np.zeros(words.count, bool)
        self._is_type[found.word[named]] = found.is_type[named]
        # A lower-case English word in prose is no sign that the function of that name is in use.
        self._row[~(words.is_name | (words.is_capitalised & self._is_type))] = -1

    def in_use(self) -> Iterator[Span]:
        """The signature of each name that later turns mention, the most used first."""
        history, rows, words = self._history, self._history.rows, self._history.words
        piece_weights = np.zeros(len(history.pieces))
        for unit in reversed(history.units):
            age = history.last_turn - unit.last_turn
            if age > _IN_USE_TURNS:
                break
            for piece in unit.pieces if unit.kind not in ("thinking", "opaque") else ():
                is_output = history.pieces[piece].kind == "result" and not unit.failed
                voice = _RESULT_MENTION_WEIGHT if is_output else 1
                piece_weights[piece] = voice * _HALF_LIFE_TURNS / (_HALF_LIFE_TURNS + age)
        uses = np.flatnonzero(self._row[words.id] >= 0)
        ids, pieces = words.id[uses], rows.piece[words.row[uses]]
        later = pieces > rows.piece[self._row[ids]]
        pairs = np.sort(ids[later] * len(history.pieces) + pieces[later])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique would first import numpy.ma
        ids, pieces = np.divmod(pairs, len(history.pieces))
        heat = np.bincount(ids, piece_weights[pieces], words.count)
        heat = heat * np.where(self._is_type, _TYPE_WEIGHT, 1)
        hottest = np.argsort(-heat, kind="stable")[:_MAX_SIGNATURES]
        for name, start in self._in_calls(hottest[heat[hottest] > 0].tolist()):
            yield Span(start, signature_end(rows, start), f"declares {name}, in use")

    def asked_about(self) -> Iterator[Span]:
        """The whole definition of each name in a prompt that the agent has only just been given."""
        history, words = self._history, self._history.words
        prompt = next((unit for unit in reversed(history.units) if unit.kind == "typed"), None)
        if prompt is None or history.last_turn - prompt.turn > _FRESH_PROMPT_TURNS:
            return
        rows = history.rows_of(prompt.pieces.start)
        ids = words.id[words.first_of_row[rows.start] : words.first_of_row[rows.stop]]
        declared = list(dict.fromkeys(ids[self._row[ids] >= 0].tolist()))
        for name, start in islice(self._in_calls(declared), _MAX_BODIES):
            yield Span(start, definition_end(history.rows, start), f"the prompt names {name}")

    def _in_calls(self, ids: list[int]) -> Iterator[tuple[str, int]]:
        history = self._history
        for id in ids:
            row = int(self._row[id])
            if history.units[history.unit_of_piece[history.rows.piece[row]]].kind == "call":
                yield history.words.spelling(id), row
