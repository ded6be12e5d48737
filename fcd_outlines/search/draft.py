"""The path that the search starts from, and the detours that leave it and come back."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count, islice
from operator import itemgetter
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from fcd_outlines.automata.paths import Step, cheapest_from, cost_of, marks_of, text_of
from fcd_outlines.automata.protocol import Automaton, Mark, State, any_of, cost_ahead

_MOST_EXPANSIONS = 20_000
_MOST_REPEATED_ANSWERS = 8


@dataclass(frozen=True)
class Detour:
    """A way to leave the draft and join it again: `draft[start:end]` becomes `text`."""

    start: int
    end: int
    text: str
    #: The draft's steps that it replaces.
    steps: range
    marks: tuple[Mark, ...]
    dropped_marks: tuple[Mark, ...]
    extra_cost: float
    #: What speaks for it besides the model, in nats.
    support: float = 0.0
    evidence: float = 0.0
    gain: float = 0.0
    #: How much it and the next two tokens surprise the model.
    surprise: float = 0.0

    @property
    def changed_marks(self) -> frozenset[Mark]:
        return frozenset(self.marks).symmetric_difference(self.dropped_marks)

    def competes_with(self, other: "Detour") -> bool:
        """Whether a path can hold only one of the two."""
        return self.steps.start < other.steps.stop and other.steps.start < self.steps.stop


@dataclass(frozen=True)
class Outcome:
    answer: str
    marks: tuple[Mark, ...]
    taken: Sequence[Detour] = ()
    #: Every detour that was scored in full, best first.
    scored: Sequence[Detour] = ()
    #: How much each character of the draft surprised the model, if it was read.
    surprise: Sequence[float] = ()


class _Branch(NamedTuple):
    """The beginning of a detour. `spent` includes the draft's cost up to where it left."""

    #: No whole path through it costs less.
    bound: float
    spent: float
    left_at: int
    state: State
    text: str
    marks: tuple[Mark, ...]


class Draft:
    """A path. Its *stations* are the states on it: station `n` is where step `n` starts."""

    def __init__(self, automaton: Automaton, steps: Sequence[Step]) -> None:
        self.automaton, self.steps = automaton, steps
        self.text = text_of(steps)
        self._ways_back: dict[tuple[State, int], tuple[list[Step], int]] = {}

    @cached_property
    def states(self) -> list[State]:
        return [self.automaton.start, *(step.target for step in self.steps)]

    @cached_property
    def offsets(self) -> list[int]:
        return [0, *accumulate(len(step.char) for step in self.steps)]

    @cached_property
    def costs(self) -> list[float]:
        return [0.0, *accumulate(step.cost for step in self.steps)]

    @cached_property
    def _stations(self) -> dict[State, int]:
        return {state: station for station, state in enumerate(self.states)}

    def rejoins(self, state: State, left_at: int) -> int | None:
        """The station at which a detour in this state is back on the draft, or over."""
        station = self._stations.get(state, -1)
        if station > left_at:
            return station
        return len(self.steps) if self.automaton.is_final(state) else None

    def way_back(self, state: State, left_at: int) -> tuple[list[Step], int]:
        """The cheapest steps from `state` to the draft, and the station at which they arrive."""
        if (state, left_at) not in self._ways_back:
            self._ways_back[state, left_at] = self._find_way_back(state, left_at)
        return self._ways_back[state, left_at]

    def _find_way_back(self, state: State, left_at: int) -> tuple[list[Step], int]:
        steps = []
        # Most detours end in text that is forced, which needs no search.
        while (station := self.rejoins(state, left_at)) is None:
            if len(arcs := self.automaton.arcs(state)) == 1:
                steps.append(Step(any_of(arcs[0][0]), *arcs[0][1:]))
            else:
                rest = cheapest_from(
                    self.automaton, state, lambda end: self.rejoins(end, left_at) is not None
                )
                assert rest, "every state reaches a final one"
                steps += rest
            state = steps[-1].target
        return steps, station

    def detour(self, steps: range, text: str, marks: tuple[Mark, ...], cost: float) -> Detour:
        """What writes `text` at `cost` in place of `steps`, cut down to the text that differs."""
        start, end = self.offsets[steps.start], self.offsets[steps.stop]
        same = Prefix.similarity(self.text[start:end], text)
        start, text = start + same, text[same:]
        same = Postfix.similarity(self.text[start:end], text)
        replaced = self.steps[steps.start : steps.stop]
        extra = cost - cost_of(replaced)
        return Detour(
            start, end - same, text[: len(text) - same], steps, marks, marks_of(replaced), extra
        )

    def text_of(self, detour: Detour) -> str:
        """All that it writes in place of its steps."""
        start, end = self.offsets[detour.steps.start], self.offsets[detour.steps.stop]
        return self.text[start : detour.start] + detour.text + self.text[detour.end : end]

    def distinct_detours(self, most: int, margin: float) -> list[Detour]:
        """The first of `cheap_detours`, less the same lists in another order."""
        found: dict[frozenset[Mark], Detour] = {}
        for detour in islice(self.cheap_detours(margin), most * _MOST_REPEATED_ANSWERS):
            found.setdefault(detour.changed_marks, detour)
            if len(found) == most:
                break
        return list(found.values())

    def cheap_detours(self, margin: float) -> Iterator[Detour]:
        """Detours that change the marks and cost less than `margin` more, cheapest first."""
        order, total = count(), self.costs[-1]
        # By a lower bound on the whole path's cost: a detour, or a branch and its dearer siblings.
        queue: list[tuple[float, int, Detour | tuple[_Branch, Iterator[_Branch]]]] = []

        def push_first(branches: Iterator[_Branch]) -> None:
            if branch := next(branches, None):
                heapq.heappush(queue, (round(branch.bound, 9), next(order), (branch, branches)))

        for station, step in enumerate(self.steps):
            stem = _Branch(0.0, self.costs[station], station, self.states[station], "", ())
            push_first(self._branches(stem, avoiding=step))
        for _ in range(_MOST_EXPANSIONS):
            if not queue or queue[0][0] >= total + margin:
                return
            entry = heapq.heappop(queue)[2]
            if isinstance(entry, Detour):
                yield entry
                continue
            branch, siblings = entry
            if (joined := self.rejoins(branch.state, branch.left_at)) is None:
                push_first(self._branches(branch))
            else:
                cost = branch.spent - self.costs[branch.left_at]
                detour = self.detour(range(branch.left_at, joined), branch.text, branch.marks, cost)
                if detour.changed_marks:
                    heapq.heappush(
                        queue, (round(total + detour.extra_cost, 9), next(order), detour)
                    )
            push_first(siblings)

    def _branches(self, stem: _Branch, avoiding: Step | None = None) -> Iterator[_Branch]:
        """The branch with one more arc, most promising first."""
        ahead = cost_ahead(self.automaton)
        bounded = [(arc[2] + ahead(arc[1]), arc) for arc in self.automaton.arcs(stem.state)]
        for bound, (chars, target, cost, mark) in sorted(bounded, key=itemgetter(0)):
            if ((char := any_of(chars)), target, cost, mark) != avoiding:
                marks = stem.marks if mark is None else (*stem.marks, mark)
                bounds = stem.spent + bound, stem.spent + cost
                yield _Branch(*bounds, stem.left_at, target, stem.text + char, marks)

    def outcome(self, taken: Sequence[Detour] = (), scored: Sequence[Detour] = ()) -> Outcome:
        """The answer with the `taken` detours, whose steps must not overlap."""
        taken = sorted(taken, key=lambda detour: detour.steps.start)
        text, marks, offset, station = "", list[Mark](), 0, 0
        for detour in taken:
            text += self.text[offset : detour.start] + detour.text
            marks += [*marks_of(self.steps[station : detour.steps.start]), *detour.marks]
            offset, station = detour.end, detour.steps.stop
        marks += marks_of(self.steps[station:])
        return Outcome(text + self.text[offset:], tuple(marks), taken, scored)
