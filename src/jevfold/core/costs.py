"""The least that a unit costs while it keeps its place: its frame, short texts and markers."""

from typing import NamedTuple

from jevfold.core.history import History

MARKER_TOKENS = 14
HEADER_TOKENS = 22
LABEL_TOKENS = 6
_LEAST_SAVING = 6


class Shells(NamedTuple):
    piece_tokens: list[int]
    unit_tokens: list[int]
    whole_pieces: list[int]
    """Pieces that are never folded: targets, and texts that a marker would hardly shorten."""


def shells_of(history: History) -> Shells:
    piece_tokens, whole_pieces = [], []
    unit_tokens = [unit.frame_tokens for unit in history.units]
    for number, (piece, tokens) in enumerate(
        zip(history.pieces, history.piece_tokens, strict=True)
    ):
        marker = MARKER_TOKENS if piece.kind == "argument" else HEADER_TOKENS
        if tokens <= marker + _LEAST_SAVING or number == history.units[piece.unit].target_piece:
            whole_pieces.append(number)
        else:
            tokens = marker
        piece_tokens.append(tokens)
        unit_tokens[piece.unit] += tokens
    return Shells(piece_tokens, unit_tokens, whole_pieces)
