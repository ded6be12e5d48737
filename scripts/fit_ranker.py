"""Rebuild the weights of grammars/ranker.npz, on slips planted in public text.

    python scripts/fit_ranker.py DATA --model gemma-3-270m/

Run it after scripts/fit_usage.py. It takes 35 minutes of one core, and reads no test set.
"""

import argparse
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import ranker_texts as texts
from fit_usage import store

from fcd_outlines import Proofreader
from fcd_outlines.chinese.wording import counted
from fcd_outlines.engines.masked.choosing import DEFAULT_MASKED
from fcd_outlines.priors.log_linear import fit_choice
from fcd_outlines.tasks.proofreading import fitting
from fcd_outlines.tasks.proofreading.dossier import Dossier
from fcd_outlines.tasks.proofreading.fitting import Contest, fit_weights, judged
from fcd_outlines.tasks.proofreading.ranker import Ranker
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.weights import COLUMNS, Weights, columns

# Each source's share of the samples.
SHARES = {"prose": 26, "facts": 28, "criminal": 10, "civil": 10, "statutes": 6, "sentences": 5}
SHARES |= {"own": 2, "bank": 5, "real": 8}
# Samples for the weights with a causal model, and for those without one.
WITH_MODEL, WITHOUT_MODEL, AT_ONCE = 1536, 320, 32

Case = tuple[texts.Sample, Dossier]


def main() -> None:
    """The weights that are stored decide what the models are asked while new ones are fitted."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True, help="the causal model whose weights ship")
    options = parser.parse_args()
    samples = unseen_samples(options.data)
    with_model = Proofreader(options.model, masked=DEFAULT_MASKED, fit=False)
    store_weights(
        [*investigated(with_model, samples)],
        [*investigated(Proofreader(DEFAULT_MASKED), samples[:WITHOUT_MODEL])],
    )
    store_fit_on_shipped_sentences(options.model)


def store_fit_on_shipped_sentences(model: str) -> None:
    texts.show_all_to_counts()
    fitting.SECONDS, proofreader = math.inf, Proofreader(model, masked=DEFAULT_MASKED, fit=False)
    sentences = fitting.shipped_sentences()
    fitted = fitting.fit_for_model(proofreader.ranker, proofreader.automaton, sentences)
    store(weights=np.vstack([shipped().weights[:4], fitted]))


def unseen_samples(data: Path) -> list[texts.Sample]:
    texts.hide_from_counts(data, [texts.LAST_FOLD])
    return [*islice(texts.samples(data, SHARES, [texts.LAST_FOLD]), WITH_MODEL)]


def investigated(proofreader: Proofreader, samples: Sequence[texts.Sample]) -> Iterator[Case]:
    ranker = asking_widely(proofreader.ranker)
    known = ranker.guesser(False).known
    for first in range(0, len(samples), AT_ONCE):
        batch = samples[first : first + AT_ONCE]
        documents = [
            replace(
                ranker.document(proofreader.automaton(s.text)), own=[counted([s.text, *s.beside])]
            )
            for s in batch
        ]
        ranker.guesser(False).known = known - sum((each.real for each in batch), Counter())
        ranker.investigate(documents)
        yield from zip(batch, documents, strict=True)


def contests(cases: Iterable[Case], weights: Weights) -> Iterator[Contest]:
    for sample, document in cases:
        yield from judged(document, sample.slips, weights)


def asking_widely(ranker: Ranker) -> Ranker:
    spec = ranker.grammar.ranker.model_copy(update={"masked_between": [-5, 6], "most_rarity": 0})
    return replace(ranker, grammar=ranker.grammar.model_copy(update={"ranker": spec}))


def store_weights(with_model: Sequence[Case], without: Sequence[Case]) -> None:
    """The masked model's figures are weighed beside all else, so that they add what is new."""
    starts = Weights.starting(), Weights.without_causal_model()
    found = [[*contests(*pair)] for pair in zip((with_model, without), starts, strict=True)]
    groups, right = [], []
    for rivals in found[0]:
        if asked := [each for each in rivals if each[0].masked is not None]:
            suspects, flags = zip(*asked, strict=True)
            others = np.delete(columns(suspects), COLUMNS.index("masked"), 1)
            rows = np.hstack([[each.masked for each in suspects], others])
            groups.append([{}, *({f"{n:02}": v for n, v in enumerate(row)} for row in rows)])
            right.append([not any(flags), *flags])
    weights = [weight for _, weight in sorted(fit_choice(groups, right, {}).items())]
    store(masked=np.array(weights[: 1 - len(COLUMNS)]))
    spread = np.ones(len(COLUMNS))
    store(weights=np.vstack([fit_weights(*p, spread) for p in zip(found, starts, strict=True)]))


if __name__ == "__main__":
    main()
