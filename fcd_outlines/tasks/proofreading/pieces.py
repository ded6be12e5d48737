"""A piece of a document as a question for the causal model, and its answer as suspects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fcd_outlines.automata.edits import Change, Copy
from fcd_outlines.generation.requests import Walk, Written
from fcd_outlines.generation.steering import PROOFREADING_CHOICES, most_similar
from fcd_outlines.priors.log_linear import logit
from fcd_outlines.search.draft import Detour, Draft, Outcome
from fcd_outlines.search.problem import Effort, Problem, Prompt
from fcd_outlines.tasks.proofreading.grammar import ProofreadingSearch
from fcd_outlines.tasks.proofreading.guesses import Guess
from fcd_outlines.tasks.proofreading.weights import USUAL_SURPRISE, Suspect, Weights


class Findings(NamedTuple):
    suspects: list[Suspect]
    #: The model's, at each character of the piece; none if it wrote its answer.
    surprise: Sequence[float] = ()


@dataclass
class PieceQuestion:
    """`copy` is the language of the text from `offset` on. Suspects have the whole's offsets."""

    copy: Copy
    offset: int
    prompt: Prompt
    spec: ProofreadingSearch
    weights: Weights
    #: Also those that the language forbids: they are never applied, but may be queries.
    suspects: Sequence[Suspect]
    #: For each, the log-odds from which the model starts in deciding whether it is taken.
    support: Sequence[float]
    #: The model's own choices are the answer, and not all that it scored.
    decides: bool

    @cached_property
    def problem(self) -> Problem:
        return Problem(
            self.prompt,
            self.copy,
            Effort(lookahead=self.spec.lookahead, prune=True),
            alphabet=self.spec.alphabet,
            draft=Draft(self.copy, self.copy.unchanged()),
            proposed=[*map(self._detour, self.suspects, self.support)],
            doubt=self.weights.doubt,
            tolerance=USUAL_SURPRISE,
        )

    def read_outcome(self, outcome: Outcome) -> Findings:
        found, by_edit = [], {each.guess[:3]: each for each in self.suspects}
        for detour in outcome.taken if self.decides else outcome.scored:
            suspect = by_edit[detour.start + self.offset, detour.end + self.offset, detour.text]
            doubt = self.problem.doubt * max(detour.surprise - USUAL_SURPRISE, 0)
            # Beams give no evidence, but say by how much the detour is taken to have won.
            evidence = detour.gain - detour.support if self.decides else detour.evidence + doubt
            found.append(replace(suspect, evidence=evidence, surprise=detour.surprise))
        return Findings(found, outcome.surprise)

    @property
    def walk(self) -> Walk:
        return Walk(self.prompt, self.copy, most_similar(self.copy.text), PROOFREADING_CHOICES)

    def read_written(self, written: Written) -> Findings:
        guesses = [
            Guess(at, at + 1, new, "substitution", _logit(written.probability(at, at + 1)))
            for at, (old, new) in enumerate(zip(self.copy.text, written.answer, strict=True))
            if old != new
        ]
        return Findings([Suspect(guess.moved(self.offset)) for guess in guesses])

    def _detour(self, suspect: Suspect, support: float) -> Detour:
        start, end, after, kind, _ = suspect.guess.moved(-self.offset)
        steps = range(start, min(end + self.copy.rules.gap, len(self.copy.text)))
        marks = (Change(start, end, kind, suspect.reason),)
        return Detour(start, end, after, steps, marks, (), 0.0, support / self.weights.say)


def _logit(probability: float) -> float:
    return float(logit(np.array(probability)))
