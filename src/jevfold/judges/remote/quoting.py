"""The only way from a history to text that may leave: every method masks what it returns."""

from collections.abc import Mapping

from jevfold.core.history import History, Unit
from jevfold.judges.remote.masking import Masker

_NAME_CHARS = 80
_MESSAGE_CHARS = 400


class Quoter:
    def __init__(self, history: History, environ: Mapping[str, str], key: str) -> None:
        self._history = history
        self._masker = Masker((piece.text for piece in history.pieces), environ, key)
        self._inputs = {unit.number: self._whole_input(unit) for unit in history.calls}

    def goal(self, prompts: int, chars: int) -> list[str]:
        typed = [unit for unit in self._history.units if unit.kind == "typed"]
        return [self.text(unit, chars) for unit in typed[max(len(typed) - prompts, 0) :]]

    def text(self, unit: Unit, head: int, tail: int = 0) -> str:
        return self._masker.excerpt(self._history.pieces[unit.pieces.start].text, head, tail)

    def tool(self, unit: Unit) -> str:
        return self._masker.excerpt(unit.tool, _NAME_CHARS)

    def input(self, unit: Unit, chars: int) -> str:
        return self._masker.excerpt(self._inputs[unit.number], chars)

    def outcome(self, unit: Unit) -> str:
        pieces = self._history.pieces
        size = sum(len(pieces[number].text) for number in self._history.pieces_of(unit, "result"))
        media = len(self._history.pieces_of(unit, "media"))
        extra = f" and {media} images or documents" if media else ""
        return f"{'failed' if unit.failed else 'ok'}, {size} characters{extra}"

    def result(self, unit: Unit, chars: int) -> str:
        """Two thirds from the start, and the rest from the end, where errors and totals stand."""
        pieces = self._history.pieces
        text = "\n".join(pieces[number].text for number in self._history.pieces_of(unit, "result"))
        return self._masker.excerpt(text, chars - chars // 3, chars // 3)

    def message(self, text: str) -> str:
        """A server's words, fit for a report. It may repeat the key, or what it was sent."""
        line = " ".join(self._masker.excerpt(text, _MESSAGE_CHARS).split())
        return "".join(filter(str.isprintable, line))

    def _whole_input(self, unit: Unit) -> str:
        numbers = self._history.pieces_of(unit, "argument")
        numbers.sort(key=lambda number: number != unit.target_piece)
        pieces = (self._history.pieces[number] for number in numbers)
        return self._masker.arguments((piece.name, piece.text) for piece in pieces)
