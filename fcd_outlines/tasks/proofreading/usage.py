"""What counts, words and the look and sound of characters say of each edit, as figures."""

from collections.abc import Mapping

import numpy as np

from fcd_outlines.chinese.pairs import pairs
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.chinese.wording import LONGEST_RUN, window_hashes, word_frequencies, wordings
from fcd_outlines.tasks.proofreading.candidates import (
    CONTEXT,
    KINDS,
    LONGEST_EDIT,
    WIDTH,
    Candidates,
)
from fcd_outlines.tasks.proofreading.places import RAREST_WORD, REORDER, Places

# Beyond this, it does not matter how often the writer has used a wording.
_MOST_OWN_USES = 8
_TELLING_KINDS = ("shape", "substitution", "reordering")
# Characters replaced and written. Longer edits count with the last of their sort.
SHAPES = ((1, 1), (2, 2), (0, 1), (1, 0), (2, 0), (3, 3))


def shapes(replaces: np.ndarray, length: np.ndarray) -> np.ndarray:
    """A column for each of `SHAPES`, which says whether the edit has it."""
    most = np.where(length, 3, 2)
    own = np.stack([np.minimum(replaces, most), np.minimum(length, most)], 1)
    return (own[:, None] == np.array(SHAPES)).all(2)


def first_figures(places: Places, found: Candidates, caution: float) -> np.ndarray:
    """The few that are quickly had for every candidate."""
    codes, shares = places.sheet.codes, pairs().log_shares
    left, new, after = found.window[:, CONTEXT - 1 : CONTEXT + 2].T
    columns = [places.odds[found.at, found.sorts()], found.smoother, found.cost - caution]
    columns += [found.replaces, found.length, shares(codes[found.at]), shares(new)]
    columns += [pairs().look_up(left, new)[2], pairs().look_up(new, after)[2]]
    columns += [places.surprise[found.at], places.surprise[found.at + found.replaces]]
    columns += [found.kind == KINDS.index(kind) for kind in _TELLING_KINDS]
    return np.array(columns, np.float32).T


def figures(places: Places, found: Candidates, known: Mapping[str, float]) -> dict[str, np.ndarray]:
    """By source, a row for each edit. `known` counts real slips."""
    spans, span_of = np.unique(found.at * WIDTH + found.replaces, return_inverse=True)
    (at, replaces), codes = np.divmod(spans, WIDTH), places.sheet.codes
    # The edited wordings, and after them those that stand. Edits of one span share the latter.
    windows = np.concatenate([found.window, codes[at[:, None] + np.arange(WIDTH) - CONTEXT]])
    hashes, lengths = window_hashes(windows), np.append(found.length, replaces)
    edits = len(found.at)

    def compared(columns: list[np.ndarray]) -> np.ndarray:
        table = np.array(columns, np.float32).T
        old = table[edits:][span_of]
        return np.hstack([table[:edits] - old, old])

    # From here on, only the runs that end in the edit or after it, and those that end just before.
    near = hashes[:, CONTEXT - 1 :]
    ends, sizes = np.arange(WIDTH - CONTEXT)[:, None], np.arange(LONGEST_RUN)[:, None, None]
    touched = ends < lengths + sizes
    # What stands is itself one use.
    uses = places.sheet.uses(near[:, 1:], np.append(found.at, at))
    uses[..., edits:] -= 1
    by_source, log_probs = {"slip": _slip(codes, found, known)}, []
    for name, (wording, longest) in wordings().items():
        counts = wording.look_up(near[:longest])
        log_probs.append(wording.log_probs_from(counts))
        extremes = _extremes(np.log1p(counts[0, :, 1:]), touched)
        by_source[name] = compared([*_likelihoods(log_probs[-1], touched), *extremes])
    return by_source | {
        "both": compared(_likelihoods(np.maximum(*log_probs), touched)),
        "place": places.odds[found.at, found.sorts(), None].astype(np.float32),
        "field": places.strangeness(found.at, found.at + found.replaces),
        "words": compared(_as_words(hashes, lengths, touched)),
        "own": compared(_extremes(np.log1p(uses.clip(0, _MOST_OWN_USES)), touched)),
    }


def is_commonest(codes: np.ndarray, found: Candidates) -> np.ndarray:
    """Whether each edit undoes a character typed twice, or one of the very same strokes."""
    old, left, new = codes[found.at], *found.window[:, CONTEXT - 1 : CONTEXT + 1].T
    commonest = (found.length == 0) & ((old == left) | (old == new))
    alike = np.flatnonzero(characters().have_twins(old) & (found.length > 0))
    commonest[alike] = characters().are_twins(old[alike], new[alike])
    return commonest & (found.replaces == 1)


def _extremes(values: np.ndarray, touched: np.ndarray) -> list[np.ndarray]:
    """For each length of run from two on, the most and the least of those that the edit touches."""
    values, touched = values[1:], touched[1 : len(values)]
    return [*(values * touched).max(1), *np.where(touched, values, np.inf).min(1)]


def _likelihoods(log_probs: np.ndarray, touched: np.ndarray) -> list[np.ndarray]:
    """Of the edit's characters, of those and the next, and of all that it has a bearing on."""
    return [(log_probs * touched[reach]).sum(0) for reach in (0, 1, LONGEST_RUN - 1)]


def _as_words(hashes: np.ndarray, lengths: np.ndarray, touched: np.ndarray) -> list[np.ndarray]:
    """How likely the best division into words is, and the commonest word of each length there."""
    shares = word_frequencies().look_up(hashes[:-1])[0]
    log_shares = np.log(np.maximum(shares, RAREST_WORD))
    steps = np.where(shares > 0, log_shares, -np.inf)
    steps[0] = log_shares[0]
    best = np.zeros((WIDTH + 1, len(lengths)), np.float32)
    for end in range(1, WIDTH + 1):
        longest = min(end, len(steps))
        best[end] = (best[end - longest : end][::-1] + steps[:longest, end - 1]).max(0)
    likelihood = best[2 * CONTEXT + lengths, np.arange(len(lengths))]
    above_rarest = log_shares[1:, CONTEXT:] - np.log(RAREST_WORD)
    return [likelihood, *(above_rarest * touched[1:-1]).max(1)]


def _slip(codes: np.ndarray, found: Candidates, known: Mapping[str, float]) -> np.ndarray:
    """The edit's shape, and how easily its first two characters are mistyped as those there."""
    size, swapped = found.replaces[:, None], found.sorts() == REORDER
    span, beyond = found.at[:, None] + np.arange(LONGEST_EDIT), np.arange(LONGEST_EDIT) >= size
    again = [((codes[span] == codes[span + step]) | beyond).all(1) for step in (size, -size)]
    single, usual = np.flatnonzero((found.replaces == 1) & (found.length == 1)), np.zeros(len(size))
    slips = np.c_[codes[found.at], found.window[:, CONTEXT]][single].astype(np.uint32).view("U2")
    usual[single] = [known.get(slip, 0.0) for slip in slips[:, 0].tolist()]
    doubled = (found.length == 0) & np.any(again, 0)
    columns = [shapes(found.replaces, found.length), np.c_[doubled, swapped, np.log1p(usual)]]
    for place in (0, 1):
        old, new = codes[found.at + place], found.window[:, CONTEXT + place]
        has_old, has_new = found.replaces > place, found.length > place
        both = has_old & has_new & ~swapped
        alike = characters().likeness(old[both], new[both])
        columns.append(np.zeros((len(size), alike.shape[1]), np.float32))
        columns[-1][both] = alike
        columns += [pairs().log_shares(old) * has_old, pairs().log_shares(new) * has_new]
    return np.column_stack([*columns, found.smoother]).astype(np.float32)
