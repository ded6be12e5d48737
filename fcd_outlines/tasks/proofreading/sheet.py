"""Many pieces of text as one, so that array operations serve a whole batch at a time."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fcd_outlines.automata.edits import Copy
from fcd_outlines.chinese.script import HAN_RANGES
from fcd_outlines.chinese.wording import Runs, code_points
from fcd_outlines.tasks.proofreading.slips import recurs

#: Line ends between the pieces. Nothing that is worked out for one reaches across so many.
MARGIN = 8


class Piece(NamedTuple):
    copy: Copy
    #: The counts of its document's wording, and of the archive's.
    own: Sequence[Runs]


class Sheet:
    """Arrays have a value for each character of `text`. Piece `n` starts at `starts[n]`."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces, margin = pieces, "\n" * MARGIN
        self.text = margin + "".join(piece.copy.text + margin for piece in pieces)
        self.codes = code_points(self.text).astype(np.int64)
        self.sizes = np.array([len(piece.copy.text) for piece in pieces])
        self.starts = (self.sizes + MARGIN).cumsum() - self.sizes
        #: A margin counts with the piece before it.
        self.piece_at = np.append([0] * MARGIN, np.arange(len(pieces)).repeat(self.sizes + MARGIN))
        self.han = np.any([(a <= self.codes) & (self.codes <= z) for a, z in HAN_RANGES], axis=0)

    def spread(self, values: Iterable[Sequence[float] | np.ndarray]) -> np.ndarray:
        """Each piece's values where it stands, and 0 in the margins."""
        whole = np.zeros(len(self.text))
        for start, own in zip(self.starts.tolist(), values, strict=True):
            whole[start : start + len(own)] = own
        return whole

    def recurring(self, offsets: np.ndarray) -> np.ndarray:
        """Whether the pair that ends at each offset stands again in its piece."""
        numbers = self.piece_at[offsets]
        places = zip(numbers.tolist(), (offsets - self.starts[numbers]).tolist(), strict=True)
        return np.array([at > 0 and recurs(self.pieces[n].copy.text, at) for n, at in places], bool)

    def locked(self, at: np.ndarray, replaces: np.ndarray) -> np.ndarray:
        chars, gaps = self._locks
        return np.where(replaces, chars[at + replaces] > chars[at], gaps[at])

    def uses(self, hashes: np.ndarray, at: np.ndarray) -> np.ndarray:
        """How often the writer has used each run. The last axis of `hashes` goes with `at`."""
        owns = [piece.own for piece in self.pieces]
        changes = [own is not last for own, last in zip(owns, [None, *owns], strict=False)]
        writer = np.cumsum(changes)[self.piece_at[at]]
        order, found = np.argsort(writer, kind="stable"), np.zeros(hashes.shape, np.float32)
        for rows in np.split(order, np.flatnonzero(np.diff(writer[order])) + 1) if len(at) else ():
            asked = hashes[..., rows]
            found[..., rows] = sum(t.look_up(asked)[0] for t in owns[self.piece_at[at[rows[0]]]])
        return found

    @cached_property
    def _locks(self) -> tuple[np.ndarray, np.ndarray]:
        """How many locked characters stand before each offset, and which gaps are locked."""
        chars, gaps = np.zeros((2, len(self.text)), bool)
        for start, (copy, _) in zip(self.starts.tolist(), self.pieces, strict=True):
            for marked, locked in ((chars, copy.locked_chars), (gaps, copy.locked_gaps)):
                marked[[start + at for at in locked if 0 <= at < len(copy.text)]] = True
        return np.append(0, chars.cumsum()), gaps
