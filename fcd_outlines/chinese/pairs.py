"""What is known of each pair of common characters, as one table for array look-ups."""

from functools import cache
from itertools import zip_longest
from typing import NamedTuple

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


class Grouped(NamedTuple):
    """Characters, each with the number of its group. A group lists none twice."""

    group: np.ndarray
    chars: np.ndarray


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
        # A bit for each pair that was seen: by first character, and by second.
        firsts, seconds = np.divmod(cells[values & _SEEN > 0], size)
        self._seen = _bits(firsts, seconds, size), _bits(seconds, firsts, size)
        # The second characters of all words, and where those of each first one start.
        firsts, self._word_ends = np.divmod(cells[values % _SEEN > 0], size)
        self._words_from = firsts.searchsorted(np.arange(size + 1))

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

    def words_of(self, firsts: Grouped, seconds: Grouped) -> tuple[np.ndarray, np.ndarray]:
        """Each word that a first and a second of one group make, as their places in those lists."""
        ids, size = self._ids.take(firsts.chars), len(self._table)
        starts, counts = self._words_from.take(ids), np.diff(self._words_from).take(ids)
        ends = self._word_ends.take(starts.repeat(counts) + _within_runs(counts))
        # By group and character, its place among the seconds, counted from 1.
        places = np.zeros((seconds.group.max(initial=0) + 2, size), np.int32)
        places[seconds.group, self._ids.take(seconds.chars)] = np.arange(len(seconds.chars)) + 1
        found = places.take((firsts.group * size).repeat(counts) + ends, mode="clip")
        kept = np.flatnonzero(found > 0)
        return counts.cumsum().searchsorted(kept, "right"), found.take(kept) - 1

    def is_seen(self, pair: str) -> bool:
        return len(pair) == 2 and bool(self.look_up(*code_points(pair))[1])

    def between(
        self, neighbours: np.ndarray, chinese: np.ndarray, among: np.ndarray, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the characters that legal prose has between two others, the `most` usual there.

        `neighbours` has a row of left ones and a row of right ones. One that is not `chinese`
        rules nothing out. `among` marks the code points to choose from. Each comes with its column.
        """
        ids, width = self._ids.take(neighbours), self._seen[0].shape[1] * 8
        seen = np.packbits(among.take(self._chars)) * (chinese[0] | chinese[1])[:, None]
        for bits, side, counts in zip(self._seen, ids, chinese, strict=True):
            seen[counts] &= bits.take(side[counts], 0)
        found = np.flatnonzero(np.unpackbits(seen).view(bool))
        sizes = np.diff(found.searchsorted(np.arange(len(seen) + 1) * width))
        column, (lefts, rights) = np.arange(len(seen)).repeat(sizes), ids.repeat(sizes, 1)
        found -= column * width
        fit = self._log_shares.take(found) + _affinity(self._values(lefts, found))
        fit += _affinity(self._values(found, rights))
        # By column and then by fit. One sort of whole numbers is far quicker than `lexsort`.
        keys = np.sort(column << 40 | ((_BEST_FIT - fit) * 2**16).astype(np.int64) << 16 | found)
        kept = sizes.clip(max=most)
        best = (sizes.cumsum() - sizes).repeat(kept) + _within_runs(kept)
        return column.take(best), self._chars.take(keys.take(best) & 0xFFFF)

    def _values(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return self._table.take(firsts * len(self._table) + seconds)


def _within_runs(sizes: np.ndarray) -> np.ndarray:
    """0, 1, 2... for each of runs of these sizes."""
    return np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)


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
