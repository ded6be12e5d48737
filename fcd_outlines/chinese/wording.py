"""How usual a wording is in legal prose, from counts of runs of up to five characters.

Runs are kept as hashes, so the tables hold no text. `scripts/count_wording.py` builds them.
"""

import io
import string
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from importlib.metadata import version
from importlib.resources import files
from typing import BinaryIO

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fcd_outlines.cache import Arrays, cached, digest, from_gaps, to_gaps

LONGEST_RUN, LONGEST_FORMAL = 5, 4
PERSON = "\ue000"
"""Stands for anyone's name, so that the table knows where names occur but knows no name."""

_BREAK = "\n"
# Characters that count as one: all digits, all letters, and marks of either width.
_ALIKE = np.arange(0x110000, dtype=np.uint32)
for _others, _usual in [
    (string.digits + "０１２３４５６７８９", "0"),
    (string.ascii_letters, "a"),
    *zip(",;:()?! \t\r\u3000", "，；：（）？！\n\n\n\n", strict=True),
]:
    _ALIKE[[*map(ord, _others)]] = ord(_usual)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Counts are stored as a byte: this many steps for each factor of e.
_STEPS = 8
# The tables that ship keep shorter hashes, so one unseen run in 200 passes for a listed one.
_DROPPED_BITS = 4
# Taken from the count of every run, and left for the runs that were never seen.
_DISCOUNT = 0.9
# The share of every estimate that is left to the shorter context, since other prose differs.
_FOREIGN = 0.25
_CHARACTERS = 8000
_HASHED_AT_ONCE = 1 << 18
# How often a name's neighbours must have been seen to outweigh the nearest of them alone.
_SMOOTHING = 12.0
_NAME_PLACES_AT_ONCE = 1 << 14


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _codes(text: str) -> np.ndarray:
    return _ALIKE.take(code_points(text))


def _hashed(columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Runs are given from their last character back. Row `n` hashes the last `n + 1` of each."""
    rows = np.array(columns, np.uint64)
    for number, row in enumerate(rows):
        if number:
            row += rows[number - 1]
        row *= _MIXER
        row ^= row >> 29
    rows *= _MIXER
    rows >>= 32
    return rows.astype(np.uint32)


def run_hashes(text: str, longest: int = LONGEST_RUN) -> np.ndarray:
    """Row `n` has the hash of the `n + 1` characters that end at each offset."""
    codes = _codes(_BREAK * (longest - 1) + text)
    return _hashed([codes[start : start + len(text)] for start in reversed(range(longest))])


def window_hashes(windows: np.ndarray) -> np.ndarray:
    """For rows of code points: `[n, column, row]` hashes the `n + 1` that end at that column."""
    codes = np.pad(_ALIKE.take(windows.T), [(LONGEST_RUN - 1, 0), (0, 0)])
    width = windows.shape[1]
    return _hashed([codes[start : start + width] for start in reversed(range(LONGEST_RUN))])


class Runs:
    """Figures for runs of characters, found by hash. Those of an unlisted run are zero."""

    def __init__(self, hashes: np.ndarray, figures: np.ndarray) -> None:
        """`hashes` are sorted, and `figures` has a column for each."""
        # One more entry, with no figures, ends every search.
        self._hashes = np.append(hashes, np.uint32(0xFFFFFFFF))
        self._figures = np.zeros((len(figures), len(self._hashes)), np.float32)
        self._figures[:, :-1] = figures
        # Where the hashes with the same first bits start: far quicker than a binary search.
        self._low_bits = 31 - len(hashes).bit_length()
        sizes = np.bincount(hashes >> self._low_bits, minlength=1 << 32 - self._low_bits)
        self._starts = (sizes.cumsum() - sizes).astype(np.int32)

    @cached_property
    def signature(self) -> str:
        return digest(self._hashes.tobytes(), self._figures.tobytes())

    def look_up(self, hashes: np.ndarray) -> np.ndarray:
        """Each row of figures, in the shape of `hashes`."""
        wanted = hashes.ravel()
        found = self._starts.take(wanted >> self._low_bits).astype(np.intp)
        there = self._hashes.take(found)
        short = (there < wanted).nonzero()[0]
        while len(short):
            found[short] = onward = found.take(short) + 1
            there[short] = hashes_there = self._hashes.take(onward)
            short = short.compress(hashes_there < wanted.take(short))
        found = (found + 1) * (there == wanted) - 1
        return self._figures.take(found, axis=1).reshape(len(self._figures), *hashes.shape)


def counted(documents: Iterable[str]) -> Runs:
    """How often each run stands in the documents."""
    text, overlap = _BREAK * (LONGEST_RUN - 1) + _BREAK.join(documents) + _BREAK, LONGEST_RUN - 1
    parts = [
        run_hashes(text[start - overlap : start + _HASHED_AT_ONCE])[:, overlap:]
        for start in range(overlap, len(text), _HASHED_AT_ONCE)
    ]
    hashes, counts = np.unique(np.hstack(parts), return_counts=True)
    return Runs(hashes, counts[None])


@cache
def word_frequencies() -> Runs:
    """The share that each word has in general Chinese, from wordfreq."""

    def build() -> Arrays:
        from wordfreq import get_frequency_dict

        known = {w: f for w, f in get_frequency_dict("zh").items() if len(w) <= LONGEST_RUN}
        lengths = np.array([*map(len, known)])
        own = run_hashes("".join(known))[lengths - 1, lengths.cumsum() - 1]
        hashes, first = np.unique(own, return_index=True)
        return {"hashes": hashes, "figures": np.array([[*known.values()]], np.float32)[:, first]}

    return Runs(**cached("words", digest(1, version("wordfreq")), build))


class Wording(Runs):
    """A language model of characters, by interpolated absolute discounting."""

    def __init__(self, hashes: np.ndarray, counts: np.ndarray, total: int) -> None:
        """`hashes` are sorted, and `total` counts the characters that were read.

        `counts` has two rows: how often each run was seen, and how much of that is left for
        characters that the table does not list after it.
        """
        super().__init__(hashes, counts)
        self.total = total

    @classmethod
    def of(
        cls, documents: Iterable[str], fewest_documents: int = 1, longest: int = LONGEST_RUN
    ) -> "Wording":
        """Runs that fewer documents have are left out: they are slips, or one case's details."""
        each = [_shortened(run_hashes(document + _BREAK, longest)) for document in documents]
        runs = np.concatenate(each, axis=1)
        hashes, first, counts = np.unique(runs, return_index=True, return_counts=True)
        _, spread = np.unique(np.concatenate([*map(np.unique, each)]), return_counts=True)
        kept = spread >= fewest_documents
        # One row up and one column back stands the same run without its last character.
        longer = kept & (first > runs.shape[1])
        contexts = hashes.searchsorted(runs.flat[first[longer] - runs.shape[1] - 1])
        listed = np.bincount(contexts, counts[longer] - _DISCOUNT, len(hashes))
        spare = np.maximum(counts - listed, 1)
        return cls(hashes[kept], np.stack([counts, spare])[:, kept], runs.shape[1])

    def save(self, file: BinaryIO) -> None:
        steps = np.rint(np.log(self._figures[:, :-1]) * _STEPS).astype(np.uint8)
        gaps = to_gaps(self._hashes[:-1] >> _DROPPED_BITS)
        np.savez_compressed(file, gaps=gaps, steps=steps.copy("F"), total=self.total)

    @classmethod
    def load(cls, file: BinaryIO) -> "Wording":
        stored = np.load(file, allow_pickle=False)
        hashes = from_gaps(stored["gaps"]) << _DROPPED_BITS
        return cls(hashes, np.exp(stored["steps"] / _STEPS), int(stored["total"]))

    def look_up(self, hashes: np.ndarray) -> np.ndarray:
        return super().look_up(_shortened(hashes))

    def counts(self, text: str, longest: int = LONGEST_RUN) -> np.ndarray:
        """Row `n` says how often the `n + 1` characters that end at each offset were seen."""
        return self.look_up(run_hashes(text, longest))[0]

    def count(self, run: str) -> float:
        return float(self.counts(run, len(run))[-1, -1])

    def pair_counts(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return self.look_up(_hashed([seconds, firsts])[1])[0]

    def log_probs(self, text: str) -> np.ndarray:
        """Of each character, given those before it. The text is taken to start a line."""
        return self.log_probs_from(self.look_up(run_hashes(_BREAK + text)))

    def log_probs_from(self, figures: np.ndarray) -> np.ndarray:
        """Of all but the first of successive characters, from the runs that end with each."""
        counts, spare = figures
        contexts = counts[:-1, :-1]
        scale = (1 - _FOREIGN) * (contexts > 0) / np.maximum(contexts, 1)
        own = scale * np.maximum(counts[1:, 1:] - _DISCOUNT, 0)
        inherited = 1 + scale * (spare[:-1, :-1] - contexts)
        chance = (counts[0, 1:] + 1) / (self.total + _CHARACTERS)
        for length in range(len(own)):
            chance = own[length] + inherited[length] * chance
        return np.log(chance)

    def person_odds(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """`before[start] + after[end]` is the log-odds that a name stands at `text[start:end]`.

        Only the characters on either side are judged, since a name may be spelled any way.
        """
        around = sliding_window_view(_codes(f"。。。{text}。。。"), len(text) + 1)
        parts = np.array_split(around, len(text) // _NAME_PLACES_AT_ONCE + 1, axis=1)
        before, after = _logit(np.hstack([*map(self._person_chances, parts)]))
        return before, after - _logit(self._share_of_names)

    def _person_chances(self, around: np.ndarray) -> np.ndarray:
        """That a name starts at each place, and that one ends there."""
        *near, person = np.vstack([around, np.full_like(around[0], ord(PERSON))])
        before, after = near[2::-1], near[:2:-1]
        # Each run from its last character back; those that are too short are filled up.
        runs = [[person, *before], [*before, person]]
        runs += [[*after[-length:], *[person] * (4 - length)] for length in (1, 2, 3)]
        hashes = _hashed(np.swapaxes(runs, 0, 1))
        # For one to three neighbours: with a name and without, before the place and after it.
        asked = [[hashes[n + 1, [0, n + 2]], hashes[n, [1, n + 2]]] for n in range(3)]
        chances = np.full((2, around.shape[1]), self._share_of_names)
        for with_name, without in self.look_up(np.array(asked))[0]:
            chances = _smoothed(with_name, without, chances)
        return chances

    @cached_property
    def _share_of_names(self) -> float:
        return self.count(PERSON) / self.total


def _shortened(hashes: np.ndarray) -> np.ndarray:
    return hashes & ~np.uint32((1 << _DROPPED_BITS) - 1)


def _smoothed(seen: np.ndarray, context: np.ndarray, shorter: np.ndarray) -> np.ndarray:
    return (seen + _SMOOTHING * shorter) / (np.maximum(context, seen) + _SMOOTHING)


def _logit(chance: np.ndarray | float) -> np.ndarray:
    return np.log(chance) - np.log1p(1e-6 - chance)


def legal_wording() -> Wording:
    """That which several cases, or paragraphs of statutes, share."""
    return built_in("wording.npz")


def formal_wording() -> Wording:
    """That of statutes and stock phrases, however rare: they hold no slips and no one's details."""
    return built_in("formal_wording.npz")


def wordings() -> dict[str, tuple[Wording, int]]:
    """Both, each with the longest run that it lists."""
    return {"cases": (legal_wording(), LONGEST_RUN), "formal": (formal_wording(), LONGEST_FORMAL)}


@cache
def built_in(name: str) -> Wording:
    return Wording.load(io.BytesIO(files("fcd_outlines.grammars").joinpath(name).read_bytes()))
