"""How much each source's word counts, for one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from fcd_outlines.tasks.proofreading.guesses import Guess
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.usage import SHAPES, shapes

_KINDS = ("sound", "substitution")
#: What is weighed. The columns of the kinds and shapes hold each one's bias.
COLUMNS = ("usage", "evidence", "surprise", "masked", *_KINDS, *map(str, SHAPES))
_EVIDENCE, _SURPRISE = 1, 2
# In nats: how much a right edit usually surprises a model. More than that is its `surprise`.
USUAL_SURPRISE = 9.0
# More nats than this say that the text is wrong, but little about which edit is right.
_PLENTY, _BEYOND_PLENTY = 12.0, 0.4


@dataclass
class Suspect:
    """An edit that may be right, and what the models say of it. A `reason` makes it a query."""

    guess: Guess
    reason: str = ""
    #: How many nats likelier the causal model finds the edited text.
    evidence: float = 0.0
    #: How much the edit and what follows still surprise that model.
    surprise: float = 0.0
    #: A masked model's `clozes.figures`, if one was asked.
    masked: Sequence[float] | None = None


def columns(suspects: Sequence[Suspect]) -> np.ndarray:
    return np.array([*map(_figures, suspects)]).reshape(-1, len(COLUMNS))


def _figures(suspect: Suspect) -> tuple[float, ...]:
    start, end, after, kind, odds = suspect.guess
    return (
        odds,
        min(suspect.evidence, _PLENTY + _BEYOND_PLENTY * (suspect.evidence - _PLENTY)),
        max(suspect.surprise - USUAL_SURPRISE, 0),
        _in_one(suspect.masked),
        *_flags(kind, end - start, len(after)),
    )


@cache
def _flags(kind: str, replaces: int, length: int) -> list[float]:
    shape = shapes(np.array([replaces]), np.array([length]))[0]
    return [*map(float, (*(kind == each for each in _KINDS), *shape))]


def _in_one(figures: Sequence[float] | None) -> float:
    return 0.0 if figures is None else float(shipped().masked @ figures)


class Weights(NamedTuple):
    """Of `COLUMNS`: before a masked model is asked, and after."""

    first: np.ndarray
    second: np.ndarray

    @classmethod
    def starting(cls) -> "Weights":
        """For a causal model that has not been measured."""
        return cls(*shipped().weights[:2])

    @classmethod
    def without_causal_model(cls) -> "Weights":
        return cls(*shipped().weights[2:4])

    def for_real_text(self) -> "Weights":
        """From a fit on the sentences that ship, which suit a model better than real ones do.

        One model was fitted on both. Its difference is carried over, in proportion to the say.
        """
        on_real, on_ours = Weights.starting(), Weights(*shipped().weights[4:])
        return Weights(*(np.array(self) + np.subtract(on_real, on_ours) * self.say / on_ours.say))

    @property
    def say(self) -> float:
        """What a nat of the causal model's evidence adds to an edit's log-odds."""
        return float(self.first[_EVIDENCE])

    @property
    def doubt(self) -> float:
        """What a nat of its surprise takes away, in nats of evidence."""
        return max(-float(self.first[_SURPRISE]), 0.0) / self.say

    def odds(self, suspects: Sequence[Suspect]) -> np.ndarray:
        table, asked = columns(suspects), [each.masked is not None for each in suspects]
        return np.where(asked, table @ self.second, table @ self.first)
