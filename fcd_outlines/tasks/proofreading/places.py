"""Where a text may hold a slip, and of what sort, before any edit is tried."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fcd_outlines.chinese.dictionary import COMMON, RARE
from fcd_outlines.chinese.pairs import pairs
from fcd_outlines.chinese.wording import run_hashes, word_frequencies, wordings
from fcd_outlines.tasks.proofreading.sheet import Sheet
from fcd_outlines.tasks.proofreading.shipped import shipped

#: What an edit at a place does: change one character or two, insert, delete, or reorder.
SORTS = ONE, TWO, INSERT, DELETE, REORDER = range(5)
#: The share of a character that is no known word.
RAREST_WORD = 1e-9
_BEFORE, _AFTER = 2, 4
_NEAR, _USUAL_SURPRISE = 8, 3.5


class Places:
    """Arrays have a row for each character of the sheet."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, codes = sheet, sheet.codes
        hashes, columns, surprises = run_hashes(sheet.text), [], []
        for wording, longest in wordings().values():
            found = wording.look_up(hashes[:longest])
            surprises.append(np.append(0, -wording.log_probs_from(found)))
            columns += [surprises[-1], *np.log1p(found[0])]
        words = word_frequencies().look_up(hashes[:4])[0]
        tiers, _, affinities = pairs().look_up(np.roll(codes, 1), codes)
        columns += [*np.log(np.maximum(words / RAREST_WORD, 1)), affinities]
        columns += [tiers == COMMON, tiers == RARE, sheet.han, codes == ord("\n")]
        columns += [sheet.han & (codes == np.roll(codes, back)) for back in (1, 2)]
        self._by_character = np.array(columns, np.float32).T.copy()
        #: How much each character surprises the counts that know it better, in nats.
        self.surprise = np.minimum(*surprises)
        inside = np.arange(len(codes)) < (sheet.starts + sheet.sizes)[sheet.piece_at]
        #: The offsets at which an edit may start.
        self.editable = np.flatnonzero(inside & (sheet.han | np.roll(sheet.han, 1)))

    def figures(self, at: np.ndarray) -> np.ndarray:
        """Those of the characters around each place."""
        width = self._by_character.shape[1]
        windows = sliding_window_view(self._by_character.ravel(), (_BEFORE + 1 + _AFTER) * width)
        return np.hstack([windows[(at - _BEFORE) * width], self.strangeness(at, at + 1)])

    @cached_property
    def odds(self) -> np.ndarray:
        """For each of `SORTS`, the log-odds that such an edit is needed there."""
        odds = np.full((len(self.surprise), len(SORTS)), -np.inf)
        odds[self.editable] = shipped().places(self.figures(self.editable))
        return odds

    def strangeness(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Where the counts know little of the text around a span, their surprise at it says less.

        The columns hold the mean surprise near the span, and in the rest of its piece.
        """
        sheet, totals = self.sheet, np.append(0, self.surprise.cumsum())
        first = sheet.starts[sheet.piece_at[start]]
        last = first + sheet.sizes[sheet.piece_at[start]]
        end, columns = np.minimum(end + 2, last), []
        for reach in (_NEAR, len(totals)):
            low, high = np.maximum(start - reach, first), np.minimum(end + reach, last)
            total = totals[start] - totals[low] + totals[high] - totals[end]
            columns.append((total + 4 * _USUAL_SURPRISE) / (start - low + high - end + 4))
        return np.array(columns, np.float32).T
