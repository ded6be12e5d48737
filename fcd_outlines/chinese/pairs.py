"""What is known of each pair of common characters, as one table for array look-ups."""

from functools import cache
from itertools import zip_longest

import numpy as np

from fcd_outlines.cache import Arrays, cached, digest
from fcd_outlines.chinese.dictionary import COMMON, NO_WORD, RARE, dictionary
from fcd_outlines.chinese.dictionary import VERSION as DICTIONARY_VERSION
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.chinese.wording import (
    code_points,
    formal_wording,
    legal_wording,
    word_frequencies,
)

_VERSION = 2
# A pair's byte holds its tier, whether it was seen, and above those its affinity.
_SEEN, _AFFINITY = 4, 8
# Affinities are kept in steps of half a nat. That of a pair which nothing has is the least.
_STEP, _LEAST_AFFINITY, _MOST_STEPS = 0.5, -3.0, 31
_BEST_FIT = 2 * (_LEAST_AFFINITY + _MOST_STEPS * _STEP)
_RAREST = 1e-7


class Pairs:
    """Characters come and go as arrays of code points."""

    def __init__(
        self, chars: np.ndarray, cells: np.ndarray, values: np.ndarray, shares: np.ndarray
    ) -> None:
        self._chars, size = np.append(0, chars), len(chars) + 1
        # Row and column 0 stand for every other character.
        self._ids = np.zeros(0x110000, np.int32)
        self._ids[chars] = np.arange(1, size)
        self._table = np.zeros((size, size), np.uint8)
        self._table[0] = self._table[:, 0] = -_LEAST_AFFINITY / _STEP * _AFFINITY
        self._table.flat[cells] = values
        self._log_shares = np.log(np.append(_RAREST, shares), dtype=np.float32)
        # A bit for each pair: by first character, and by second. Words are by the first.
        firsts, seconds = np.divmod(cells[values & _SEEN > 0], size)
        self._seen = _bits(firsts, seconds, size), _bits(seconds, firsts, size)
        firsts, seconds = np.divmod(cells[values % _SEEN > 0], size)
        self._words = _bits(firsts, seconds, size)

    def look_up(
        self, firsts: np.ndarray, seconds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's tier in the dictionary, whether legal prose has it, and its affinity.

        That is the log of how much more often it occurs than chance would have it.
        """
        values = self._values(self._ids.take(firsts), self._ids.take(seconds))
        return NO_WORD - (values & _SEEN - 1), values & _SEEN > 0, _affinity(values)

    def has(self, chars: np.ndarray) -> np.ndarray:
        """Whether each is a common character."""
        return self._ids.take(chars) > 0

    def log_shares(self, chars: np.ndarray) -> np.ndarray:
        """How frequent each character is."""
        return self._log_shares.take(self._ids.take(chars))

    def are_words(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """A row for each of `firsts`, and a column for each of `seconds`."""
        columns = self._ids.take(seconds)
        rows = self._words.take(self._ids.take(firsts), 0)
        return rows.take(columns >> 3, 1) & (128 >> (columns & 7)).astype(np.uint8) > 0

    def is_seen(self, pair: str) -> bool:
        return len(pair) == 2 and bool(self.look_up(*code_points(pair))[1])

    def between(
        self, neighbours: np.ndarray, chinese: np.ndarray, among: np.ndarray, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the characters that legal prose has between two others, the `most` usual there.

        `neighbours` has a row of left ones and a row of right ones. One that is not `chinese`
        rules nothing out. `among` marks the code points to choose from. Each comes with its column.
        """
        ids, width = self._ids.take(neighbours), self._words.shape[1] * 8
        seen = np.packbits(among.take(self._chars)) * (chinese[0] | chinese[1])[:, None]
        for bits, side, counts in zip(self._seen, ids, chinese, strict=True):
            seen[counts] &= bits.take(side[counts], 0)
        column, found = np.divmod(np.flatnonzero(np.unpackbits(seen).view(bool)), width)
        fit = self._log_shares.take(found) + _affinity(self._values(ids[0].take(column), found))
        fit += _affinity(self._values(found, ids[1].take(column)))
        # By column and then by fit. One sort of whole numbers is far quicker than `lexsort`.
        keys = np.sort(column << 48 | ((_BEST_FIT - fit) * 2**16).astype(np.int64) << 16 | found)
        sizes = np.bincount(column, minlength=len(seen))
        best = np.arange(len(keys)) - (sizes.cumsum() - sizes).repeat(sizes) < most
        return column[best], self._chars.take(keys[best] & 0xFFFF)

    def _values(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return self._table.take(firsts * len(self._table) + seconds)


def _affinity(values: np.ndarray) -> np.ndarray:
    return values // _AFFINITY * np.float32(_STEP) + _LEAST_AFFINITY


def _bits(rows: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
    """A square table with these cells set, as `np.packbits` would pack its rows."""
    bits = np.zeros((size, -(-size // 8)), np.uint8)
    masks = (128 >> (columns & 7)).astype(np.uint8)
    np.add.at(bits.ravel(), rows * bits.shape[1] + (columns >> 3), masks)
    return bits


@cache
def pairs() -> Pairs:
    common = "".join(sorted(characters().common))
    tables = [each.signature for each in (legal_wording(), formal_wording(), word_frequencies())]
    key = digest(_VERSION, common, DICTIONARY_VERSION, tables)
    return Pairs(code_points(common), **cached("pairs", key, lambda: _build(common)))


def _build(common: str) -> Arrays:
    from wordfreq import get_frequency_dict

    ids, codes = {char: n for n, char in enumerate(common)}, code_points(common)
    # Shares of characters and of pairs: the mean of those in cases, in statutes and in words.
    alone, together = np.zeros(len(common)), np.zeros((len(common),) * 2, np.float32)
    for wording in (legal_wording(), formal_wording()):
        counts = wording.counts(common, 1)[0]
        alone += counts / wording.total / 3
        for row in (known := np.flatnonzero(counts)).tolist():
            found = wording.pair_counts(np.full(len(known), codes[row]), codes[known])
            together[row, known] += found / wording.total / 3
    table = (together > 0) * np.uint8(_SEEN)
    for word, frequency in get_frequency_dict("zh").items():
        for char, following in zip_longest(map(ids.get, word), map(ids.get, word[1:])):
            if char is not None:
                alone[char] += frequency / 3
                if following is not None:
                    together[char, following] += frequency / 3
    alone += _RAREST
    rows, columns = np.nonzero(together)
    affinity = np.log(together[rows, columns] / alone[rows] / alone[columns])
    steps = np.rint((affinity - _LEAST_AFFINITY) / _STEP).clip(0, _MOST_STEPS)
    table[rows, columns] += steps.astype(np.uint8) * _AFFINITY
    for char, row in ids.items():
        for tier in (COMMON, RARE):
            table[row, [ids[other] for other in dictionary().after(char, tier)]] += NO_WORD - tier
    cells = np.flatnonzero(table := np.pad(table, (1, 0)))
    return {"cells": cells.astype(np.int32), "values": table.flat[cells], "shares": alone}
