"""Fitting the ranker's weights for the model in use, on slips planted in clean text."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import cycle, islice
from random import Random

import numpy as np

from fcd_outlines.automata.edits import Copy
from fcd_outlines.priors.log_linear import fit_choice
from fcd_outlines.tasks.proofreading.dossier import Dossier
from fcd_outlines.tasks.proofreading.planter import Planter, Slip, usable_sentences
from fcd_outlines.tasks.proofreading.ranker import Ranker
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.verdicts import contests
from fcd_outlines.tasks.proofreading.weights import COLUMNS, Suspect, Weights, columns

VERSION = 2
SECONDS = 100.0
_MOST_SENTENCES, _AT_ONCE = 640, 16
# A masked model takes most of the time and differs less, so it is asked in one batch of so many.
_MASKED_ONE_IN = 5
# In a sentence: as many as the shipped weights expect, or the fit would make them bolder.
_SLIPS = (0, 1, 1, 1)
# After this many, a model that does no better than the counts alone is not tried further.
_ENOUGH_TO_GIVE_UP = 96
# An archive with fewer usable sentences is too narrow to fit on.
_FEWEST_OF_AN_ARCHIVE = 150
# How far each weight may be expected to lie from where it starts.
_SPREAD = np.array([0.04, 0.1, 0.05, 0.1, *[0.25] * (len(COLUMNS) - 4)])
# With less, a model would only slow the search.
_LEAST_SAY = 0.03

Contest = list[tuple[Suspect, bool]]
"""Rivals for one place, each with whether it is right."""


def shipped_sentences() -> list[str]:
    own = files("fcd_outlines.grammars").joinpath("clean_prose.txt").read_text("utf-8")
    return _sample(own.splitlines())


def fit_on(ranker: Ranker, automaton: Callable[[str], Copy], archive: Sequence[str]) -> Weights:
    """On the archive's sentences, or else on those that ship."""
    sentences = usable_sentences(_sample(archive))
    if len(sentences) >= _FEWEST_OF_AN_ARCHIVE:
        return fit_for_model(ranker, automaton, _sample(sentences))
    return fit_for_model(ranker, automaton, shipped_sentences()).for_real_text()


def _sample(texts: Sequence[str]) -> list[str]:
    return Random(0).sample(texts, min(len(texts), _MOST_SENTENCES))


def fit_for_model(
    ranker: Ranker, automaton: Callable[[str], Copy], sentences: Sequence[str]
) -> Weights:
    """Reads for `SECONDS` at most. The less it has read, the nearer the ranker's own they stay."""
    planter, random, deadline = Planter(shipped().slips), Random(0), time.monotonic() + SECONDS
    alone = replace(ranker, ask=None, masked=None, weights=Weights.without_causal_model())
    found, found_alone, ahead = list[Contest](), list[Contest](), cycle(sentences)
    for done in range(_AT_ONCE, _MOST_SENTENCES + 1, _AT_ONCE):
        spoilt = [planter.plant(t, random.choice(_SLIPS), random) for t in islice(ahead, _AT_ONCE)]
        asks_masked = done % (_MASKED_ONE_IN * _AT_ONCE) == 0
        found += _tried(ranker if asks_masked else replace(ranker, masked=None), automaton, spoilt)
        found_alone += _tried(alone, automaton, spoilt)
        last = done == _MOST_SENTENCES or time.monotonic() > deadline
        if last or done == _ENOUGH_TO_GIVE_UP:
            weights = fit_weights(found, ranker.weights)
            helps = _skill(found, weights) > _skill(found_alone, alone.weights)
            if not helps or weights.say < _LEAST_SAY:
                return alone.weights
        if last:
            break
    return weights


def _tried(
    ranker: Ranker, automaton: Callable[[str], Copy], spoilt: Sequence[tuple[str, list[Slip]]]
) -> Iterator[Contest]:
    documents = [ranker.document(automaton(text)) for text, _ in spoilt]
    ranker.investigate(documents)
    for document, (_, slips) in zip(documents, spoilt, strict=True):
        yield from judged(document, slips, ranker.weights)


def _skill(found: Sequence[Contest], weights: Weights) -> float:
    """What the Brier score gains over finding nothing, without the masked model's help."""
    total = 0.0
    for rivals in found:
        suspects, right = zip(*rivals, strict=True)
        odds = columns(suspects) @ weights.first
        shares = np.exp(odds - np.logaddexp.reduce(odds, initial=0.0))
        total += shares @ (2 * np.array(right) - shares)
    return total


def judged(document: Dossier, slips: Sequence[Slip], weights: Weights) -> Iterator[Contest]:
    text, editable = document.whole.text, [each for each in document.suspects if not each.reason]
    mended = {slip.mended(text) for slip in slips}
    for rivals in contests(editable, weights.odds(editable)):
        yield [(editable[n], editable[n].guess.applied(text) in mended) for n in rivals]


def fit_weights(found: Sequence[Contest], start: Weights, spread: np.ndarray = _SPREAD) -> Weights:
    """Those under which the right rival, or else the text as it stands, most often wins."""
    first = _fit(found, start.first, spread * (np.array(COLUMNS) != "masked"))
    asked = [[each for each in rivals if each[0].masked is not None] for rivals in found]
    # What the model has earned or lost among all suspects, it brings to those few.
    second = _fit([*filter(None, asked)], start.second + first - start.first, spread)
    return Weights(first, second)


def _fit(found: Sequence[Contest], start: np.ndarray, spread: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(spread)
    names, groups, right = [COLUMNS[n] for n in used], [], []
    for rivals in found:
        suspects, flags = zip(*rivals, strict=True)
        rows = (columns(suspects) * spread)[:, used].tolist()
        groups.append([{}, *(dict(zip(names, row, strict=True)) for row in rows)])
        right.append([not any(flags), *flags])
    best = fit_choice(groups, right, dict(zip(names, start[used] / spread[used], strict=True)))
    weights = np.zeros(len(COLUMNS))
    weights[used] = spread[used] * [best[name] for name in names]
    return weights
