"""The few edits of a text that are worth a model's attention, and their odds without one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fcd_outlines.chinese.dictionary import COMMON
from fcd_outlines.chinese.pairs import pairs
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.tasks.proofreading.candidates import CONTEXT, KINDS, CandidateFinder, Candidates
from fcd_outlines.tasks.proofreading.grammar import SieveSpec
from fcd_outlines.tasks.proofreading.places import DELETE, INSERT, ONE, Places
from fcd_outlines.tasks.proofreading.sheet import Piece, Sheet
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.slips import Slips
from fcd_outlines.tasks.proofreading.usage import figures, first_figures, is_commonest

_FEWEST_SIFTED, _FEWEST_GUESSES, _FEWEST_WITH_A_LEAD = 100, 12, 40

Rewording = tuple[int, int, str]
"""The start and end of a span, and what is written in its place."""


class Guess(NamedTuple):
    """`after` in place of `text[start:end]`. `odds` are the log-odds that it is right."""

    start: int
    end: int
    after: str
    kind: str
    odds: float

    def applied(self, text: str) -> str:
        return text[: self.start] + self.after + text[self.end :]

    def moved(self, by: int) -> "Guess":
        return Guess(self.start + by, self.end + by, *self[2:]) if by else self


class Lead(NamedTuple):
    """What the models say of a piece that they have read."""

    #: For each character, how much they might add to the odds of an edit there.
    hopes: np.ndarray
    proposed: Set[Rewording]


class Guesser:
    """`known` counts real slips. A guess counts from the start of its piece."""

    def __init__(self, spec: SieveSpec, slips: Slips, known: Mapping[str, float]) -> None:
        self._spec, self._slips, self.known = spec, slips, known
        self.finder = CandidateFinder(slips)

    def guesses(self, pieces: Sequence[Piece], leads: Sequence[Lead | None]) -> list[list[Guess]]:
        """The most hopeful first. A piece with a lead is looked at only where that points."""
        spec, sheet = self._spec, Sheet(pieces)
        places = Places(sheet)
        found, hope = self.sifted(places, leads)
        odds = self._odds(places, found)
        scores = odds + hope - spec.locked * sheet.locked(found.at, found.replaces)
        fewest = [_FEWEST_WITH_A_LEAD if lead else _FEWEST_GUESSES for lead in leads]
        most = np.maximum(spec.guesses_per_character * sheet.sizes, fewest)
        best = _best(sheet.piece_at[found.at], scores, spec.least_hope, most)
        return _by_piece(sheet, found.where(best), odds[best])

    def sifted(self, places: Places, leads: Sequence[Lead | None]) -> tuple[Candidates, np.ndarray]:
        """The edits that their place and pairs of characters speak for most, and their hopes."""
        spec, sheet = self._spec, places.sheet
        hopes = sheet.spread(lead.hopes if lead else () for lead in leads)
        unled = np.array([lead is None for lead in leads])[sheet.piece_at]
        proposed = [
            (first + start, first + end, after)
            for first, lead in zip(sheet.starts.tolist(), leads, strict=True)
            for start, end, after in (lead.proposed if lead else ())
        ]
        tried = self.tried(places, hopes) & (unled | (hopes > 0))[:, None]
        found, is_proposed = self._candidates(sheet, tried, proposed)
        hope = np.maximum(hopes[found.at], spec.proposed * is_proposed)
        if self._slips.traditional:
            scores = self._by_cost(found)
        else:
            scores = shipped().sieve(first_figures(places, found, self._slips.caution))[:, 0]
            scores += spec.remembered * (found.kind == KINDS.index("remembered"))
            scores += spec.commonest * is_commonest(sheet.codes, found)
        scores += hope - spec.locked * sheet.locked(found.at, found.replaces)
        # A rare character surprises any model, but is far more often a name than a stray key,
        # unless it splits a word.
        rare = (found.length == 0) & ~pairs().has(sheet.codes[found.at])
        splits = pairs().look_up(*found.window[rare].T[CONTEXT - 1 : CONTEXT + 1])[0] == COMMON
        scores[np.flatnonzero(rare)[~splits]] = -np.inf
        scores[is_proposed] = np.inf
        most = np.maximum(spec.per_character * sheet.sizes, _FEWEST_SIFTED)
        best = _best(sheet.piece_at[found.at], scores, spec.least, most)
        return found.where(best), hope[best]

    def tried(self, places: Places, hopes: np.ndarray) -> np.ndarray:
        """For each character, the sorts of edit that are worth listing there."""
        spec, codes, odds = self._spec, places.sheet.codes, places.odds + hopes[:, None]
        odds[characters().have_twins(codes), ONE] += spec.commonest
        odds[codes == np.roll(codes, 1), DELETE] += spec.commonest
        return odds > spec.least_place

    def _candidates(
        self, sheet: Sheet, tried: np.ndarray, proposed: Sequence[Rewording]
    ) -> tuple[Candidates, np.ndarray]:
        """Those that `tried` marks or that are proposed, and which are the latter."""
        widened, also = tried.copy(), defaultdict[int, str](str)
        for start, end, after in proposed:
            widened[start, INSERT if start == end else ONE] = True
            also[start] += after
        found = self.finder.candidates(sheet, widened, also)
        is_proposed = np.isin(found.at, [*also])
        if not proposed:
            return found, is_proposed
        edits = found.where(is_proposed).edits()
        is_proposed[is_proposed] = [*map(set(proposed).__contains__, edits)]
        kept = is_proposed | tried[found.at, found.sorts()]
        return found.where(kept), is_proposed[kept]

    def _by_cost(self, found: Candidates) -> np.ndarray:
        """The counts know only simplified characters."""
        return -self._spec.traditional * (found.cost - self._slips.caution)

    def _odds(self, places: Places, found: Candidates) -> np.ndarray:
        if self._slips.traditional or not len(found.at):
            return self._by_cost(found)
        spec, by_source = self._spec, figures(places, found, self.known)
        table = np.hstack([*by_source.values()])
        once = shipped().usage(table)[:, 0]
        used, if_unused = np.flatnonzero(by_source["own"].any(1)), once.copy()
        table[used, -by_source["own"].shape[1] :] = 0
        if_unused[used] = shipped().usage(table[used])[:, 0]
        odds = np.logaddexp(once, if_unused - spec.habit)
        odds = np.maximum(odds, spec.least_sure + spec.beyond * (odds - spec.least_sure))
        return odds + spec.commonest * is_commonest(places.sheet.codes, found)


def _best(piece: np.ndarray, scores: np.ndarray, least: float, most: np.ndarray) -> np.ndarray:
    """Piece by piece, the rows of its `most` best scores."""
    rows = np.flatnonzero(scores > least)
    rows = rows[np.lexsort([-scores[rows], piece[rows]])]
    rank = np.arange(len(rows)) - piece[rows].searchsorted(piece[rows])
    return rows[rank < most[piece[rows]]]


def _by_piece(sheet: Sheet, found: Candidates, odds: np.ndarray) -> list[list[Guess]]:
    piece = sheet.piece_at[found.at]
    edits = found._replace(at=found.at - sheet.starts[piece]).edits()
    facts = zip(edits, found.kind.tolist(), odds.tolist(), found.cost.tolist(), strict=True)
    priced = [(cost, Guess(*edit, KINDS[kind], own)) for edit, kind, own, cost in facts]
    extents = pairwise(piece.searchsorted(np.arange(len(sheet.pieces) + 1)).tolist())
    return [
        _distinct(each.copy.text, priced[first:last])
        for each, (first, last) in zip(sheet.pieces, extents, strict=True)
    ]


def _distinct(text: str, priced: Sequence[tuple[float, Guess]]) -> list[Guess]:
    """Either half of 的的 may be dropped, but that is one edit. Its kind is the cheapest."""
    by_result: dict[str, tuple[float, Guess]] = {}
    for cost, guess in priced:
        result = guess.applied(text)
        if result not in by_result or cost < by_result[result][0]:
            by_result[result] = cost, guess
    return [guess for _, guess in by_result.values()]
