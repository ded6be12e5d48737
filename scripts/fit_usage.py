"""Rebuild the three networks of grammars/ranker.npz, on slips planted in public text.

    python scripts/fit_usage.py DATA

Run it after scripts/count_wording.py, and before scripts/fit_ranker.py. It takes 20 minutes of one
core, and reads no test set.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import count_wording as counting
import numpy as np
import ranker_texts as texts
import torch
from rapidfuzz.distance import Postfix, Prefix

from fcd_outlines import Proofreader
from fcd_outlines.cache import to_array
from fcd_outlines.chinese.wording import counted
from fcd_outlines.tasks.proofreading.guesses import Guesser
from fcd_outlines.tasks.proofreading.places import DELETE, INSERT, ONE, REORDER, SORTS, TWO, Places
from fcd_outlines.tasks.proofreading.planter import Slip
from fcd_outlines.tasks.proofreading.sheet import Piece, Sheet
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.slips import counted_slips
from fcd_outlines.tasks.proofreading.usage import figures, first_figures

STORED = Path(__file__).parents[1] / "grammars/ranker.npz"
# Each source's share of the samples.
SHARES = {"prose": 40, "facts": 28, "criminal": 10, "civil": 6, "statutes": 6, "own": 2}
SHARES |= {"bank": 5, "real": 3}
FOR_PLACES, FOR_SIEVE, FOR_USAGE, AT_ONCE = 60_000, 20_000, 100_000, 50
HIDDEN = {"places": (96, 32), "sieve": (32,), "usage": (160, 48)}
EPOCHS, BATCH = 8, 512
# Of the places with no slip near, this share is kept.
PLAIN_KEPT = 0.12
# For the sieve, this share of the wrong edits is kept.
WRONG_KEPT = 0.04
# The edits that the sieve ranks first are all kept, and ever fewer of the rest, down to this share.
ALL_KEPT, LEAST_KEPT = 6, 0.1


class Rows(NamedTuple):
    figures: np.ndarray
    right: np.ndarray
    #: How many rows each stands for.
    weight: np.ndarray
    #: Rows of one group are rivals.
    group: np.ndarray


Loss = Callable[[torch.Tensor, Rows], torch.Tensor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    store(slips=to_array(counted_slips(counting.corrections(data))))
    store_network("places", [place_rows(*each) for each in sheets(data, FOR_PLACES)], each_alone)
    guesser = Proofreader(None).ranker.guesser(False)
    store_network("sieve", [sieve_rows(guesser, *e) for e in sheets(data, FOR_SIEVE)], each_alone)
    store_network("usage", [edit_rows(guesser, *each) for each in sheets(data, FOR_USAGE)], choice)


def store(**arrays: np.ndarray) -> None:
    np.savez_compressed(STORED, **dict(np.load(STORED)) | arrays)
    shipped.cache_clear()


def sheets(
    data: Path, count: int, folds: Iterable[int] = range(texts.LAST_FOLD)
) -> Iterator[tuple[Places, list[texts.Sample]]]:
    proofreader = Proofreader(None)
    for fold in folds:
        texts.hide_from_counts(data, [fold])
        samples = islice(texts.samples(data, SHARES, [fold], count), count // texts.LAST_FOLD)
        while batch := [*islice(samples, AT_ONCE)]:
            pieces = [
                Piece(proofreader.automaton(each.text), [counted([each.text, *each.beside])])
                for each in batch
            ]
            yield Places(Sheet(pieces)), batch


def place_rows(places: Places, samples: Sequence[texts.Sample]) -> Rows:
    sheet = places.sheet
    right = np.zeros((len(sheet.text), len(SORTS)), bool)
    for start, sample in zip(sheet.starts, samples, strict=True):
        for slip in sample.slips:
            offsets, sort = place_of(sample.text, slip)
            right[start + offsets, sort] = True
    share = np.where(np.convolve(right.any(1), np.ones(3), "same"), 1, PLAIN_KEPT)
    random = np.random.default_rng(len(sheet.text))
    at = places.editable[random.random(len(places.editable)) < share[places.editable]]
    return Rows(places.figures(at).astype(np.float16), right[at], 1 / share[at], np.arange(len(at)))


def place_of(text: str, slip: Slip) -> tuple[np.ndarray, int]:
    """Where an edit that mends the slip may start, and its sort."""
    mended = slip.mended(text)
    start, rest = Prefix.similarity(text, mended), Postfix.similarity(text, mended)
    first = min(len(text), len(mended)) - rest
    if len(text) != len(mended):
        return np.arange(min(first, start), start + 1), (INSERT, DELETE)[len(text) > len(mended)]
    if sorted(text) == sorted(mended):
        return np.array([start]), REORDER
    return np.array([start]), ONE if first - start == 1 else TWO


def sieve_rows(guesser: Guesser, places: Places, samples: Sequence[texts.Sample]) -> Rows:
    sheet = places.sheet
    found = guesser.finder.candidates(sheet, guesser.tried(places, np.zeros(len(sheet.text))), {})
    right = np.zeros(len(found.at), bool)
    for offset, (_, text, slips, *_) in zip(sheet.starts, samples, strict=True):
        for slip in slips:
            near = np.flatnonzero(np.isin(found.at - offset, place_of(text, slip)[0]))
            edits, mended = found.where(near).edits(), slip.mended(text)
            right[near] |= np.array(
                [text[: a - offset] + new + text[z - offset :] == mended for a, z, new in edits],
                bool,
            )
    share = np.where(right, 1, WRONG_KEPT)
    kept = np.random.default_rng(len(share)).random(len(share)) < share
    table = first_figures(places, found.where(kept), 0).astype(np.float16)
    return Rows(table, right[kept, None], 1 / share[kept], np.arange(len(table)))


def edit_rows(guesser: Guesser, places: Places, samples: Sequence[texts.Sample]) -> Rows:
    sheet, random = places.sheet, np.random.default_rng(len(places.sheet.text))
    found, _ = guesser.sifted(places, [None] * len(samples))
    found = found.where(~sheet.locked(found.at, found.replaces))
    piece, edits = sheet.piece_at[found.at], [*found.edits()]
    kept, groups = [], 0
    for number, (offset, (_, text, slips, *_)) in enumerate(
        zip(sheet.starts, samples, strict=True)
    ):
        mended, seen = [slip.mended(text) for slip in slips], set()
        for row in np.flatnonzero(piece == number):
            start, end, after = edits[row][0] - offset, edits[row][1] - offset, edits[row][2]
            if (result := text[:start] + after + text[end:]) in seen:
                continue
            seen.add(result)
            right = result in mended
            share = 1 if right else min(max(ALL_KEPT / len(seen), LEAST_KEPT), 1)
            if random.random() < share:
                near = (n for n, s in enumerate(slips) if start < s.end + 2 and s.start < end + 2)
                group = mended.index(result) if right else next(near, len(slips) + len(seen))
                kept.append((row, right, 1 / share, groups + group))
        groups += len(slips) + len(seen) + 1
    rows, right, weight, group = map(np.array, zip(*kept, strict=True))
    known = Counter(shipped().slips) - sum((each.real for each in samples), Counter())
    table = np.hstack([*figures(places, found.where(rows), known).values()])
    return Rows(table.astype(np.float16), right, weight, group)


def each_alone(scores: torch.Tensor, rows: Rows) -> torch.Tensor:
    right, weight = (torch.tensor(a, dtype=torch.float32) for a in (rows.right, rows.weight))
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    return loss(scores, right, weight[:, None], reduction="sum")


def choice(scores: torch.Tensor, rows: Rows) -> torch.Tensor:
    """In each group the right edit should win, or else the text as it stands, which scores 0."""
    group = torch.tensor(np.unique(rows.group, return_inverse=True)[1])
    scores = scores[:, 0].clamp(max=60)
    odds = scores.exp() * torch.tensor(rows.weight, dtype=torch.float32)
    return torch.ones(len(group)).index_add(0, group, odds).log().sum() - scores[rows.right].sum()


def store_network(name: str, parts: Sequence[Rows], loss: Loss) -> None:
    firsts = np.cumsum([0, *(part.group.max() + 1 for part in parts)])
    parts = [part._replace(group=part.group + n) for part, n in zip(parts, firsts, strict=False)]
    layers = fit_network(Rows(*map(np.concatenate, zip(*parts, strict=True))), HIDDEN[name], loss)
    store(**{f"{name}{number}": layer for number, layer in enumerate(layers)})


def fit_network(rows: Rows, hidden: Sequence[int], loss: Loss) -> list[np.ndarray]:
    torch.manual_seed(0)
    random, sample = np.random.default_rng(0), rows.figures[::7].astype(np.float32)
    mean, spread = sample.mean(0), sample.std(0) + 0.05
    sizes, steps = [len(mean), *hidden, rows.right[0].size], len(rows.right) // BATCH
    layers = [torch.nn.Linear(*pair) for pair in pairwise(sizes)]
    network = torch.nn.Sequential(
        *[part for each in layers for part in (each, torch.nn.ReLU())][:-1]
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, EPOCHS * steps, pct_start=0.1)
    for _ in range(EPOCHS):
        step = random.integers(steps, size=rows.group.max() + 1)[rows.group]
        for chosen in np.split(np.argsort(step), np.bincount(step, minlength=steps).cumsum()[:-1]):
            batch = Rows(*(column[chosen] for column in rows))
            optimiser.zero_grad()
            (loss(network(torch.tensor((batch.figures - mean) / spread)), batch) / BATCH).backward()
            optimiser.step()
            schedule.step()
    arrays = [torch.vstack([each.weight.T, each.bias]).detach().numpy() for each in layers]
    arrays[0][:-1] /= spread[:, None]
    arrays[0][-1] -= mean @ arrays[0][:-1]
    return arrays


if __name__ == "__main__":
    main()
