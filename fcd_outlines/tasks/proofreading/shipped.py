"""What scripts/fit_ranker.py has fitted: it turns an edit's figures into log-odds."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fcd_outlines.cache import from_array
from fcd_outlines.priors.shipped import load, signature

# Few enough to stay in the processor's cache from one layer to the next.
_ROWS_AT_ONCE = 2048


class Network(NamedTuple):
    """Layers with rectifiers between them. The last row of each is its bias."""

    layers: Sequence[np.ndarray]

    def __call__(self, figures: np.ndarray) -> np.ndarray:
        blocks = np.array_split(figures, len(figures) // _ROWS_AT_ONCE + 1)
        return np.concatenate([*map(self._outputs, blocks)], dtype=float)

    def _outputs(self, figures: np.ndarray) -> np.ndarray:
        # Transposed, as NumPy is slow along short rows.
        values = figures.astype(np.float32, copy=False).T
        for number, layer in enumerate(self.layers):
            values = layer[:-1].T @ (np.maximum(values, 0, out=values) if number else values)
            values += layer[-1, :, None]
        return values.T


class Shipped(NamedTuple):
    #: The log-odds that a place needs each sort of edit, from `Places.figures`.
    places: Network
    #: The log-odds that an edit is right, from `usage.first_figures` and from `usage.figures`.
    sieve: Network
    usage: Network
    #: The weights that make one figure of `clozes.figures`.
    masked: np.ndarray
    #: Real slips, as the mistyped character and the one that was meant, with their counts.
    slips: dict[str, int]
    #: The rows of `Weights`: where they start for a causal model, those without one, and those
    #: that the first become when that model is fitted on grammars/clean_prose.txt.
    weights: np.ndarray
    signature: str


@cache
def shipped() -> Shipped:
    stored = load("ranker.npz")
    places, sieve, usage = (
        Network([stored[key] for key in sorted(stored) if key.startswith(name)])
        for name in ("places", "sieve", "usage")
    )
    slips = from_array(stored["slips"])
    return Shipped(
        places, sieve, usage, stored["masked"], slips, stored["weights"], signature(stored)
    )
