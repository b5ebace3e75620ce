"""How lately each word was used, and by whom. A row is as hot as the words in it."""

import numpy as np

from jevfold.core.history import History
from jevfold.core.text.rows import Floats, Ints, Reals, mix, sums_by
from jevfold.judges.local.roles import NEVER, PROSE, Cast, Role

# Who used a word, and how many calls later that counts half: for the word, and for its stems.
_CHANNELS: list[tuple[tuple[Role, ...], tuple[int, ...], int | None]] = [
    ((Role.TYPED,), (2, 30), 15),
    ((Role.ASSISTANT,), (1, 12), 3),
    ((Role.NEW_TEXT, Role.OLD_TEXT, Role.CONTENT), (5,), 5),
    ((Role.COMMAND, Role.ARGUMENT, Role.DESCRIPTION, Role.PATH), (4,), 4),
    ((Role.OUTPUT, Role.MATCHES), (2,), None),
    ((Role.BRIEF, Role.REPORT, Role.HOST), (20,), 8),
    ((Role.READ, Role.RECEIPT), (3,), None),
    ((), (40,), 25),  # a plan or a todo list, whatever the piece's role
]
_CHANNELS_OF_AUTHORS = 4  # the first ones
_OF_PLANS = len(_CHANNELS) - 1
_CHANNEL_OF_ROLE = np.full(len(Role), len(_CHANNELS))
for _number, (_roles, *_) in enumerate(_CHANNELS):
    _CHANNEL_OF_ROLE[list(_roles)] = _number
_HALF_LIFE_OF_COUNTS = 20
_STEM_BYTES = 5
_STEM_BUCKETS = 1 << 16
_TO_LOWER_CASE = np.uint64(0x2020202020)
_COMMON_STEM = 1 / 3000
_AGES = np.arange(NEVER + 1)


class Heat:
    """Arrays with an entry for each distinct word, after one for each channel where they vary."""

    def __init__(self, history: History, cast: Cast) -> None:
        words = history.words
        per_piece = np.diff(words.first_of_row[history.rows.first_row])
        channels = np.where(cast.is_plan, _OF_PLANS, _CHANNEL_OF_ROLE[cast.role])
        slot = np.repeat(channels * words.count, per_piece) + words.id
        shape = len(_CHANNELS) + 1, words.count
        self.uses: Ints = np.bincount(slot, minlength=shape[0] * shape[1]).reshape(shape)[:-1]
        last_use = np.full(shape, NEVER, np.int16)
        age = np.repeat(cast.age.astype(np.int16), per_piece)
        last_use.ravel()[slot] = age  # the last wins
        self.last_use = last_use[:-1]
        self.last_named = self.last_use[:_CHANNELS_OF_AUTHORS].min(axis=0)
        """By the user or the agent, and not merely in an output."""
        total = self.uses.sum(axis=0)
        in_prose = np.zeros(words.count, bool)
        in_prose[words.id[np.repeat(cast.playing(*PROSE), per_piece)]] = True
        self.is_open_name = words.is_name & ~in_prose & (total > 0)
        """It stands in tool traffic alone, so it can be lost."""

        self.first_piece = np.zeros(words.count, np.intp)
        self.first_piece[words.id[::-1]] = np.repeat(np.arange(len(per_piece)), per_piece)[::-1]
        lately = 1 / (1 + cast.age / _HALF_LIFE_OF_COUNTS)
        self.written, self.shown = (
            sums_by(words.id, np.repeat(lately * which, per_piece), words.count)
            for which in (cast.is_by_agent, ~cast.is_by_agent)
        )
        """How often the agent has lately written each word, and how often been shown it."""
        taken_up = words.is_name * self.written / (1 + self.written + self.shown)
        is_new = words.is_name / (2 + cast.age[self.first_piece] / 4)

        rarity = np.where(words.is_name, 1, 0.4) / np.sqrt(1 + total / 8)
        of_words = [
            rarity * self._recency(channel, half_life)
            for channel, (_, half_lives, _) in enumerate(_CHANNELS)
            for half_life in half_lives
        ]
        self.of_stems = self._of_stems(history, total)
        others = self.is_open_name, 1 / np.maximum(total, 1), taken_up, is_new
        self.signals: Floats = np.array([*of_words, *self.of_stems, *others], np.float32)

    def _recency(self, channel: int, half_life: int) -> Floats:
        fading = (_AGES < NEVER) / (1 + (_AGES / half_life) ** 2)
        recency: Floats = fading.take(self.last_use[channel])
        return recency

    def _of_stems(self, history: History, total: Ints) -> list[Reals]:
        """Stems join "the payment succeeded" to `handlePaymentSucceeded`."""
        word, start, length = history.words.parts
        letters = history.rows.load(start, np.minimum(length, _STEM_BYTES)) | _TO_LOWER_CASE
        stem = (mix(letters, 1) % np.uint64(_STEM_BUCKETS)).astype(np.intp)
        frequency = np.bincount(stem, total[word])[stem] / max(total.sum(), 1)
        rarity = 1 / np.sqrt(1 + frequency / _COMMON_STEM)
        heats = []
        for channel, (_, _, half_life) in enumerate(_CHANNELS):
            if half_life:
                used = np.bincount(stem, self._recency(channel, half_life)[word])[stem]
                heats.append(sums_by(word, rarity * used / (0.5 + used), len(total)))
        return heats
