"""What is known of each pair of common characters, as one table for array look-ups."""

from functools import cache, lru_cache
from itertools import zip_longest

import numpy as np

from fcd_outlines.cache import Arrays, cached, digest
from fcd_outlines.chinese.dictionary import COMMON, NO_WORD, RARE, dictionary
from fcd_outlines.chinese.dictionary import VERSION as DICTIONARY_VERSION
from fcd_outlines.chinese.script import is_han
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
        self._seen_beside = lru_cache(maxsize=4096)(self._find_seen_beside)
        self._column = lru_cache(maxsize=2048)(lambda char: self._table[:, char].copy())

    def look_up(
        self, firsts: np.ndarray, seconds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's tier in the dictionary, whether legal prose has it, and its affinity.

        That is the log of how much more often it occurs than chance would have it.
        """
        values = self._table.take(self._ids.take(firsts) * len(self._table) + self._ids[seconds])
        affinity = values // _AFFINITY * np.float32(_STEP) + _LEAST_AFFINITY
        return NO_WORD - values % _SEEN, values & _SEEN > 0, affinity

    def has(self, chars: np.ndarray) -> np.ndarray:
        """Whether each is a common character."""
        return self._ids[chars] > 0

    def log_shares(self, chars: np.ndarray) -> np.ndarray:
        """How frequent each character is."""
        return self._log_shares[self._ids[chars]]

    def are_words(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """A row for each of `firsts`, and a column for each of `seconds`."""
        return self._table[self._ids[firsts]].take(self._ids[seconds], 1) % _SEEN > 0

    def is_seen(self, pair: str) -> bool:
        return len(pair) == 2 and bool(self.look_up(*code_points(pair))[1])

    def between(self, left: int, right: int) -> tuple[np.ndarray, np.ndarray]:
        """The characters that legal prose has between these, and how usual each is there.

        A neighbour that is not Chinese rules nothing out.
        """
        after = is_han(chr(left))
        ids, fit = self._seen_beside(self._ids[left if after else right], after)
        if after and is_han(chr(right)):
            values = self._column(self._ids[right])[ids]
            seen = (values & _SEEN).nonzero()[0]
            ids, fit = ids[seen], fit[seen] + values[seen] // _AFFINITY * np.float32(_STEP)
        return self._chars[ids], fit

    def _find_seen_beside(self, char: int, after: bool) -> tuple[np.ndarray, np.ndarray]:
        line = self._table[char] if after else self._column(char)
        ids = np.flatnonzero(line & _SEEN)
        return ids, self._log_shares[ids] + line[ids] // _AFFINITY * np.float32(_STEP)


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
