"""What is asked of a masked model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

NEIGHBOURS, CHOICES = 2, 3


class Cloze(NamedTuple):
    """How likely is `middle`, which is masked, between `left` and `right`?"""

    left: str
    middle: str
    right: str


class Filling(NamedTuple):
    """Log-probabilities."""

    #: Of the `NEIGHBOURS` tokens on the left and then those on the right, which the model sees.
    beside: list[float]
    #: Of each character of the middle.
    middle: list[float]
    #: The model's own `CHOICES` for each character of the middle, the best first.
    best: list[list[tuple[str, float]]]


class Filler(Protocol):
    name: str

    @property
    def signature(self) -> str: ...

    def fill(self, clozes: Sequence[Cloze]) -> list[Filling]: ...
