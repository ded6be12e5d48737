"""A case's language, cut to its cheap paths: small enough for Outlines to index in full."""

from collections.abc import Sequence
from dataclasses import replace

from fcd_outlines.automata.paths import marks_of, parse
from fcd_outlines.automata.protocol import Arc, State, is_spelling, only, spell
from fcd_outlines.errors import CaseError
from fcd_outlines.generation.requests import BEAMS, Guidance
from fcd_outlines.search.draft import Detour, Outcome
from fcd_outlines.search.problem import Problem

# In nats. Rivals this close stay in, even where the model has too little weight to choose them.
_LEAST_MARGIN = 3.0
# Beams say only that a detour won, so it is taken to have won by this many nats.
_USUAL_LEAD = 4.0


class Lattice:
    """The draft, with any of its cheap or proposed detours. A state is a station of the draft.

    Costs count from the draft's, so a well-supported detour's is below zero.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.start = problem, 0
        self._draft = draft = problem.first_draft()
        margin = max(problem.weight * problem.most_evidence if problem.weight else 0, _LEAST_MARGIN)
        self.detours = draft.distinct_detours(problem.effort.cheap, margin)
        self.detours += problem.proposed or ()
        self._arcs: list[list[Arc]] = [
            [(only(step.char), station, 0.0, None)] for station, step in enumerate(draft.steps, 1)
        ]
        self._arcs.append([])
        for detour in self.detours:
            cost = detour.extra_cost - detour.support + problem.weight * problem.expected(detour)
            arc = spell(draft.text_of(detour), detour.steps.stop, cost, detour)
            self._arcs[detour.steps.start].append(arc)

    def arcs(self, state: State) -> Sequence[Arc]:
        return (spell(*state),) if is_spelling(state) else self._arcs[state]

    def is_final(self, state: State) -> bool:
        return bool(state == len(self._draft.steps))

    def guidance(self) -> Guidance:
        problem, beams = self.problem, BEAMS if self.detours else 1
        return Guidance(problem.prompt, self, problem.ending, problem.weight, beams)

    def outcome(self, answer: str) -> Outcome:
        if (path := parse(self, answer)) is None:
            raise CaseError("the answer is outside the case's language")
        taken = [
            replace(mark, gain=max(mark.support - mark.extra_cost, 0.0) + _USUAL_LEAD)
            for mark in marks_of(path)
            if isinstance(mark, Detour)
        ]
        return self._draft.outcome(taken, taken)


def guidance_for(problem: Problem) -> Guidance:
    """A wording that the costs leave open has no cheap paths, so its language stays whole."""
    if problem.open_ended:
        return Guidance(problem.prompt, problem.automaton, problem.ending)
    return Lattice(problem).guidance()
