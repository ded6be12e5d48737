"""Lists drawn from a fixed stock: labels in any order, or spans in the order of their text."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from math import fsum
from typing import NamedTuple

from fcd_outlines.automata.protocol import NOTHING, Arc, Mark, State, is_spelling, spell


class Option(NamedTuple):
    """A text that an answer may hold, at the cost `take`, or leave out, at the cost `skip`."""

    text: str
    mark: Mark = None
    take: float = 0.0
    skip: float = 0.0


_END = -1
# All orders of the best options tie. Owing this much more of each skip puts the likeliest first.
_URGENCY = 1e-6


class Selection:
    """Between `least` and `most` of the options, in any order, with a separator between them.

    Each option is used once at most, so a text may appear as often as options have it: a
    multiset. With `reuse`, any option may appear any number of times, and skipping is free.
    `most=None` is no bound.
    """

    def __init__(
        self,
        options: Iterable[Option],
        *,
        separator: str = ";",
        least: int = 1,
        most: int | None = 1,
        reuse: bool = False,
    ) -> None:
        self.options = list(options)
        if len(self.options) < (min(least, 1) if reuse else least):
            raise ValueError(f"{len(self.options)} options cannot make a list of {least}")
        if most is not None and most < least:
            raise ValueError(f"no list has at least {least} items and at most {most}")
        if reuse and not separator and not all(option.text for option in self.options):
            raise ValueError("an empty option needs a separator, if it may be reused")
        self.separator, self.least, self.most, self.reuse = separator, least, most, reuse
        # A state is (count so far, options used, whether an item must follow).
        self.start: State = (0, frozenset(), least > 0)
        self._skips = fsum([option.skip for option in self.options])
        self._untracked: dict[int, list[Arc]] = {}

    def is_final(self, state: State) -> bool:
        return bool(state == _END)

    def arcs(self, state: State) -> Sequence[Arc]:
        if is_spelling(state):
            return (spell(*state),)
        if state == _END:
            return ()
        count, used, owes_item = state
        arcs: list[Arc] = []
        if not owes_item and count >= self.least:
            arcs.append((NOTHING, _END, self._cost_of_stopping(used), None))
        if count == self.most or len(used) == len(self.options):
            return arcs
        if count and not owes_item:
            return [*arcs, spell(self.separator, (count, used, True))]
        return [*self._items(count, used), *arcs]

    def cost_ahead(self, state: State) -> float:
        """Skips are paid at the end, so a blind search would try nearly every subset."""
        while is_spelling(state):
            state = state[1]
        if state == _END or self.reuse:
            return 0.0
        _, used, owes_item = state
        least = max(self.least - len(used), owes_item)
        most = len(self.options) if self.most is None else self.most - len(used)
        costs = [self._cost_of_stopping(used)]
        for extra, number in self._by_extra_cost:
            if len(costs) > most or (len(costs) > least and extra >= 0):
                break
            if number not in used:
                costs.append(extra)
        return max(fsum(costs), 0.0) + _URGENCY * costs[0]

    @cached_property
    def _by_extra_cost(self) -> list[tuple[float, int]]:
        return sorted((option.take - option.skip, n) for n, option in enumerate(self.options))

    def _cost_of_stopping(self, used: frozenset[int]) -> float:
        if self.reuse:
            return 0.0
        return max(self._skips - fsum([self.options[number].skip for number in used]), 0.0)

    def _items(self, count: int, used: frozenset[int]) -> list[Arc]:
        # Without an upper bound, counting past the lower one would make states for nothing.
        count = count + 1 if self.most is not None else min(count + 1, max(self.least, 1))
        if self.reuse or count == self.most == 1:
            if count not in self._untracked:
                self._untracked[count] = self._untracked_items((count, used, False))
            return self._untracked[count]
        # Of options with one text only the best is offered, or their orders would all be states.
        best: dict[str, tuple[float, int]] = {}
        for number, (text, _, take, skip) in enumerate(self.options):
            if number not in used and (text not in best or take - skip < best[text][0]):
                best[text] = take - skip, number
        offered = ((number, self.options[number]) for _, number in best.values())
        return [
            spell(text, (count, used | {number}, False), take, mark)
            for number, (text, mark, take, _) in offered
        ]

    def _untracked_items(self, then: State) -> list[Arc]:
        if self.reuse:
            return [spell(text, then, take, mark) for text, mark, take, _ in self.options]
        return [
            spell(text, _END, take + max(self._skips - skip, 0.0), mark)
            for text, mark, take, skip in self.options
        ]


def choice(texts: Iterable[str]) -> Selection:
    """Exactly one of the texts."""
    return Selection(map(Option, texts))


class OrderedSpans:
    """Options that stand at `(start, end)` of a text, in that order and without overlap.

    Order keeps the counts for free: the automaton's size is linear in the options.
    """

    def __init__(
        self, placed: Iterable[tuple[int, int, Option]], *, separator: str = ";", least: int = 0
    ) -> None:
        self.placed = sorted(placed, key=lambda item: item[:2])
        if least > min(len(self.placed), 1):
            raise ValueError("a list of spans can be made to hold one, if there is one")
        self.separator, self.least = separator, least
        self._starts = [start for start, _, _ in self.placed]
        self._skips = [0.0, *accumulate(option.skip for _, _, option in self.placed)]
        # A state is (the next option to decide on, whether any was written).
        self.start: State = (0, False)

    def is_final(self, state: State) -> bool:
        return bool(state[0] == len(self.placed))

    def arcs(self, state: State) -> Sequence[Arc]:
        if is_spelling(state):
            return (spell(*state),)
        number, written = state
        if number == len(self.placed):
            return ()
        _, end, option = self.placed[number]
        following = bisect_left(self._starts, end, lo=number + 1)
        overlapped = self._skips[following] - self._skips[number + 1]
        text = self.separator + option.text if written else option.text
        take = spell(text, (following, True), option.take + overlapped, option.mark)
        if self.least and not written and number + 1 == len(self.placed):
            return (take,)
        return take, (NOTHING, (number + 1, written), option.skip, None)
