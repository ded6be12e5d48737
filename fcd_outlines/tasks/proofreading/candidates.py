"""The plausible edits of a text, priced all at once.

This is the fast path. `slips.py` defines the edits and their costs, and a test holds the two equal.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fcd_outlines.chinese.dictionary import COMMON, NO_WORD, RARE
from fcd_outlines.chinese.pairs import Grouped, pairs
from fcd_outlines.chinese.wording import LONGEST_RUN, code_points
from fcd_outlines.tasks.proofreading.places import DELETE, INSERT, ONE, REORDER, TWO
from fcd_outlines.tasks.proofreading.sheet import Sheet
from fcd_outlines.tasks.proofreading.slips import CAPITALS, CHEAPEST, SWAPS, Slips

KINDS = ("sound", "shape", "substitution", "remembered", "insertion", "deletion", "reordering")
_SOUND, _SHAPE, _UNRELATED, _REMEMBERED, _INSERTION, _DELETION, _REORDERING = range(len(KINDS))

CONTEXT = LONGEST_RUN - 1
LONGEST_EDIT = 4
WIDTH = 2 * CONTEXT + LONGEST_EDIT
_CAPITALS = code_points(CAPITALS)
# Of the characters that have been seen between two others, so many of the likeliest are tried.
_MOST_FILLINGS = 24


class Candidates(NamedTuple):
    """Arrays with a row for each edit, which writes `length` characters for `replaces` at `at`."""

    at: np.ndarray
    replaces: np.ndarray
    length: np.ndarray
    kind: np.ndarray
    cost: np.ndarray
    #: The edited text, from `CONTEXT` characters before the edit.
    window: np.ndarray
    #: The log of how much likelier the text becomes, as judged by pairs of characters alone.
    smoother: np.ndarray

    def where(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(column[rows] for column in self))

    def sorts(self) -> np.ndarray:
        """Each edit's column in `Places.odds`."""
        tests = [self.kind == _REORDERING, self.replaces == 0, self.length == 0, self.length == 2]
        return np.select(tests, [REORDER, INSERT, DELETE, TWO], ONE)

    def edits(self) -> Iterator[tuple[int, int, str]]:
        """Each as `(start, end, after)`."""
        return zip(self.at.tolist(), (self.at + self.replaces).tolist(), self.after(), strict=True)

    def after(self) -> list[str]:
        written = np.arange(LONGEST_EDIT) < self.length[:, None]
        codes = self.window[:, CONTEXT : CONTEXT + LONGEST_EDIT] * written
        # NumPy's strings are code points, padded with zeros.
        return codes.astype(np.uint32).view(f"U{LONGEST_EDIT}")[:, 0].tolist()


class _Group(NamedTuple):
    """Edits of one shape."""

    at: np.ndarray
    replaces: int
    written: Sequence[np.ndarray]
    kind: np.ndarray | int
    cost: np.ndarray | float
    #: Whether it costs more where the writer uses the same wording again.
    surcharged: bool = True
    #: The edit exists only if it completes a word of this tier or better.
    needed_tier: int = NO_WORD
    #: It is priced as completing a word of at least this tier, if its first pair has been seen.
    tier_if_seen: int = NO_WORD
    worst_tier: int = NO_WORD
    #: What it writes is the word that prices it, whatever stands beside.
    one_word: bool = False


class CandidateFinder:
    def __init__(self, slips: Slips) -> None:
        self._slips, self._costs, self._pairs = slips, slips.costs, pairs()
        self._writable, self._unwritten = np.zeros((2, 0x110000), bool)
        self._unwritten[code_points("".join(slips.unwritten))] = True
        self._writable[code_points("".join(slips.alphabet))] = True
        self._lookalikes = lru_cache(maxsize=8192)(self._find_lookalikes)
        self._remembered = lru_cache(maxsize=8192)(self._find_remembered)

    def candidates(self, sheet: Sheet, tried: np.ndarray, also: Mapping[int, str]) -> Candidates:
        """The edits of the sorts that `tried` marks at each offset.

        Characters of any sound and shape are too many to list. Those are tried that are usual
        between their new neighbours, and those that `also` has for the offset.
        """
        codes, han = sheet.codes, sheet.han
        # How many characters from each offset on are Chinese.
        breaks = np.flatnonzero(~han)
        run = breaks[breaks.searchsorted(np.arange(len(codes)))] - np.arange(len(codes))
        tiers, _, affinities = self._pairs.look_up(np.roll(codes, 1), codes)
        old_tier = np.minimum(tiers, np.roll(tiers, -1))

        edited = tried & (han & ~np.isin(codes, _CAPITALS))[:, None]
        ones, twos = np.flatnonzero(edited[:, ONE]), np.flatnonzero(edited[:, TWO] & (run > 1))
        gaps = np.flatnonzero(tried[:, INSERT] & (han | np.roll(han, 1)))
        groups = [
            *self._replacements(sheet.text, ones, old_tier),
            self._homophones(sheet.text, twos),
            *self._fillings(sheet, gaps, ones, old_tier, also),
            *self._deletions(codes, np.flatnonzero(edited[:, DELETE]), run),
            *self._reorderings(codes, np.flatnonzero(edited[:, REORDER]), run),
        ]
        near = np.convolve(tried.any(1), np.ones(LONGEST_EDIT + 1))[: len(codes)] * han > 0
        near[near] = sheet.recurring(np.flatnonzero(near))
        stretches = sliding_window_view(codes.astype(np.int32), WIDTH).copy()
        recurring = near.cumsum()
        groups = [group for group in groups if len(group.at)] or groups[:1]
        priced = (self._priced(group, codes, stretches, recurring) for group in groups)
        found = Candidates(*map(np.concatenate, zip(*priced, strict=True)))
        joins = affinities.cumsum(dtype=float)
        chars = np.append(0, self._pairs.log_shares(codes).cumsum(dtype=float))
        end = found.at + found.replaces
        old = joins[end] - joins[found.at - 1] + chars[end] - chars[found.at]
        return found._replace(smoother=found.smoother - old)

    def _replacements(self, text: str, ones: np.ndarray, old_tier: np.ndarray) -> Iterator[_Group]:
        costs, standing = self._costs, [text[n] for n in ones.tolist()]
        at, (chars, cost, kind) = _gathered(ones, [*map(self._lookalikes, standing)], 3)
        was_word = old_tier[at] <= np.where(kind == _SHAPE, COMMON, RARE)
        yield _Group(at, 1, [chars], kind, cost + costs.already_a_word * was_word)
        if self._slips.remembered:
            at, (chars, cost) = _gathered(ones, [*map(self._remembered, standing)], 2)
            yield _Group(at, 1, [chars], _REMEMBERED, cost, surcharged=False, worst_tier=RARE)

    def _homophones(self, text: str, offsets: np.ndarray) -> _Group:
        def sounding_like(step: int) -> tuple[Grouped, np.ndarray]:
            tables = [self._lookalikes(text[n + step]) for n in offsets.tolist()]
            number, (chars, cost, kind) = _gathered(np.arange(len(offsets)), tables, 3)
            alike = np.flatnonzero(kind == _SOUND)
            return Grouped(number[alike], chars[alike].astype(int)), cost[alike] - self._costs.sound

        (firsts, first_costs), (seconds, second_costs) = sounding_like(0), sounding_like(1)
        first, second = self._pairs.words_of(firsts, seconds)
        writable = ~self._unwritten[seconds.chars[second]]
        first, second = first[writable], second[writable]
        cost = self._costs.homophone + first_costs[first] + second_costs[second]
        written = [firsts.chars[first], seconds.chars[second]]
        return _Group(offsets[firsts.group[first]], 2, written, _SOUND, cost, one_word=True)

    def _fillings(
        self,
        sheet: Sheet,
        gaps: np.ndarray,
        offsets: np.ndarray,
        old_tier: np.ndarray,
        also: Mapping[int, str],
    ) -> Iterator[_Group]:
        costs = self._costs
        for replaces, where in enumerate((gaps, offsets)):
            sides = np.stack([where - 1, where + replaces])
            column, chars = self._pairs.between(
                sheet.codes[sides], sheet.han[sides], self._writable, _MOST_FILLINGS
            )
            at = where[column]
            given = [(n, ord(char)) for n in where.tolist() if n in also for char in also[n]]
            if given := [(n, char) for n, char in given if self._writable[char]]:
                at, chars = np.unique(np.vstack([np.c_[at, chars], given]), axis=0).T
            if replaces:
                cost = costs.unrelated + costs.already_a_word * (old_tier[at] != NO_WORD)
                yield _Group(at, 1, [chars], _UNRELATED, cost, needed_tier=RARE)
            else:
                yield _Group(at, 0, [chars], _INSERTION, costs.insertion)

    def _deletions(
        self, codes: np.ndarray, offsets: np.ndarray, run: np.ndarray
    ) -> Iterator[_Group]:
        costs = self._costs
        for length, (usual, doubled) in enumerate(
            zip(costs.deletion, costs.repetition, strict=True), 1
        ):
            at = offsets[run[offsets] >= length]
            span = at[:, None] + np.arange(length)
            twice = (codes[span] == codes[span + length]).all(1) | (
                codes[span] == codes[span - length]
            ).all(1)
            yield _Group(at[~twice], length, [], _DELETION, usual, tier_if_seen=RARE)
            yield _Group(at[twice], length, [], _DELETION, doubled, False, tier_if_seen=COMMON)

    def _reorderings(
        self, codes: np.ndarray, offsets: np.ndarray, run: np.ndarray
    ) -> Iterator[_Group]:
        for first, second in SWAPS:
            at = offsets[run[offsets] >= first + second]
            order = [*range(first, first + second), *range(first)]
            cost = self._costs.reordering[first + second - 2]
            yield _Group(
                at, first + second, [codes[at + n] for n in order], _REORDERING, cost, False
            )

    def _priced(
        self, group: _Group, codes: np.ndarray, stretches: np.ndarray, recurring: np.ndarray
    ) -> Candidates:
        costs, at, replaces, length = self._costs, group.at, group.replaces, len(group.written)
        # Row by row: the character before the edit, those that it writes, and the one after.
        near = np.array([codes[at - 1], *group.written, codes[at + replaces]], np.int32)
        tiers, seen, affinities = self._pairs.look_up(near[:-1], near[1:])
        tier = tiers[1] if group.one_word else tiers.min(0)
        kept = tier <= group.needed_tier
        if length == replaces:
            kept &= np.any([near[1 + n] != codes[at + n] for n in range(length)], 0)
        tier = np.where(seen[0], np.minimum(tier, group.tier_if_seen), tier)
        cost = group.cost + np.take(costs.word, np.minimum(tier, group.worst_tier))
        if group.surcharged:
            cost += costs.used_again * (recurring[at + replaces] > recurring[at - 1])
        cost = np.maximum(cost + self._slips.caution, CHEAPEST)
        new = affinities.sum(0) + self._pairs.log_shares(near[1:-1]).sum(0)
        rows = np.flatnonzero(kept)
        at, kind = at[rows], np.full(len(at), group.kind, np.int8)[rows]
        # The stretch that ends as the edited text does, with its beginning then written over.
        window = stretches.take(at + replaces - length - CONTEXT, 0)
        if length != replaces:
            window[:, :CONTEXT] = stretches[at - CONTEXT, :CONTEXT]
        window[:, CONTEXT : CONTEXT + length] = near[1:-1, rows].T
        old, written = (np.full(len(at), size) for size in (replaces, length))
        return Candidates(at, old, written, kind, cost[rows], window, new[rows])

    def _find_lookalikes(self, char: str) -> np.ndarray:
        found = self._slips.lookalikes(char)
        chars = code_points("".join("".join(sorted(alike)) for alike, _, _ in found))
        facts = np.array([(cost, KINDS.index(kind)) for _, cost, kind in found]).T
        return np.vstack([chars, facts.repeat([len(alike) for alike, _, _ in found], 1)])

    def _find_remembered(self, char: str) -> np.ndarray:
        slips = self._slips.remembered.get(char, {}).items()
        rows = [
            (ord(c), cost + self._costs.remembered) for c, cost in slips if self._writable[ord(c)]
        ]
        return np.array(rows).reshape(-1, 2).T


def _gathered(
    offsets: np.ndarray, tables: Sequence[np.ndarray], rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each offset's table side by side, and the offset of each column."""
    sizes = [table.shape[1] for table in tables]
    return offsets.repeat(sizes), np.concatenate([np.zeros((rows, 0)), *tables], 1)
