"""What is known of one document so far, and the passages of it that a model is to read."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fcd_outlines.automata.edits import Copy, Lock
from fcd_outlines.chinese.script import is_han, is_traditional
from fcd_outlines.chinese.sentences import pieces
from fcd_outlines.chinese.wording import Runs
from fcd_outlines.errors import CaseError
from fcd_outlines.tasks.proofreading.guesses import Guess, Rewording
from fcd_outlines.tasks.proofreading.weights import Suspect

# Characters that are read around a guess. Reading starts at a clause, if one starts in this range.
_LEAST_BEFORE, _MOST_BEFORE, _AFTER = 8, 24, 8
_CLAUSE_ENDS = frozenset("。！？；：，;")

Extent = tuple[int, int]


class Passage(NamedTuple):
    """A stretch of a document, and the guesses to try in it. All offsets are the document's."""

    start: int
    end: int
    guesses: Sequence[Guess] = ()


@dataclass
class Dossier:
    whole: Copy
    #: The counts of its own wording, and of the archive's.
    own: Sequence[Runs]
    longest_piece: int
    #: Every edit that was put to the model, whether or not it became a suspect.
    tried: list[Guess] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    #: What the masked model would write.
    proposed: set[Rewording] = field(default_factory=set)
    #: What its length takes from all odds, as far as the counts can tell.
    rarity: float = 0.0
    error: CaseError | None = None

    def __post_init__(self) -> None:
        text = self.whole.text
        self.traditional = is_traditional(text)
        #: Those that hold Chinese.
        self.pieces = [
            (start, end)
            for start, end in pieces(text, self.longest_piece)
            if any(map(is_han, text[start:end]))
        ]
        #: The causal model's, at each character that it has read.
        self.surprise = np.zeros(len(text), np.float32)

    def piece_at(self, offset: int) -> Extent:
        return self.pieces[bisect_right(self.pieces, offset, key=lambda piece: piece[0]) - 1]

    def in_full(self, guesses: Iterable[Guess]) -> list[Passage]:
        """Every piece, with its guesses."""
        found = self._by_piece(guesses)
        return [Passage(*piece, found.get(piece, ())) for piece in self.pieces]

    def around(self, guesses: Iterable[Guess]) -> list[Passage]:
        """No more than these guesses need. Passages neither overlap nor leave their piece."""
        passages: list[Passage] = []
        for (first, last), own in self._by_piece(guesses).items():
            for guess in own:
                start, end = self._reading_from(first, guess.start), min(guess.end + _AFTER, last)
                earlier = Passage(start, end)
                if passages and start < passages[-1].end:
                    earlier = passages.pop()
                end = max(end, earlier.end)
                passages.append(Passage(earlier.start, end, [*earlier.guesses, guess]))
        return passages

    def cut(self, extents: Iterable[Extent]) -> Iterator[Copy]:
        """Each has the locks that the whole text gave it, in the same order. Starts must rise."""
        whole = self.whole
        ahead = sorted(enumerate(whole.locks), key=lambda ranked: -ranked[1].start)
        near: list[tuple[int, Lock]] = []
        for start, end in extents:
            if end - start == len(whole.text):
                yield whole
                continue
            while ahead and ahead[-1][1].start <= end:
                near.append(ahead.pop())
            near = sorted(ranked for ranked in near if ranked[1].end >= start)
            yield Copy(whole.text[start:end], whole.rules, [lock.moved(-start) for _, lock in near])

    def note(
        self, passage: Passage, suspects: Iterable[Suspect], surprise: Sequence[float]
    ) -> None:
        """What the model found in a passage."""
        self.tried += passage.guesses
        self.suspects += suspects
        # Where reading starts within a piece, anything is a surprise.
        blind = _LEAST_BEFORE // 2 * (passage.start > self.piece_at(passage.start)[0])
        self.surprise[passage.start + blind :][: len(surprise[blind:])] = surprise[blind:]

    def _by_piece(self, guesses: Iterable[Guess]) -> dict[Extent, list[Guess]]:
        in_order = sorted(guesses, key=lambda guess: guess.start)
        return {piece: [*own] for piece, own in groupby(in_order, lambda g: self.piece_at(g.start))}

    def _reading_from(self, first: int, offset: int) -> int:
        earliest, text = max(offset - _MOST_BEFORE, first), self.whole.text
        starts = range(earliest, offset - _LEAST_BEFORE + 1)
        return next((at for at in starts if at == first or text[at - 1] in _CLAUSE_ENDS), earliest)
