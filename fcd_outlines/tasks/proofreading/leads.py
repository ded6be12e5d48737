"""Where a document deserves a second look, once the causal model has read it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fcd_outlines.tasks.proofreading.dossier import Dossier, Extent, Passage
from fcd_outlines.tasks.proofreading.grammar import ProofreadingGrammar
from fcd_outlines.tasks.proofreading.guesses import Guess, Lead


def hopes(
    grammar: ProofreadingGrammar, say: float, document: Dossier, odds: np.ndarray
) -> np.ndarray:
    """What the model might add to the odds of an edit at each character that is still open."""
    spec, size = grammar.search, len(document.surprise)
    if not document.surprise.any():
        return np.zeros(size)
    # The surprise that an edit might explain: that of the characters around it.
    reach = np.convolve(document.surprise, spec.explained[::-1])[len(spec.explained) - 2 :]
    found = say * (reach[:size] - spec.unexplained) - document.rarity
    for number in np.flatnonzero(odds > spec.settled):
        start, end = document.suspects[number].guess[:2]
        found[max(start - 2, 0) : end + 2] = 0
    found[[*document.whole.locked_chars]] -= grammar.sieve.locked
    return found.clip(0)


def peaks(hopes: np.ndarray) -> list[Extent]:
    """At each peak: its character, and the gaps on either side."""
    padded = np.concatenate([[0], hopes, [0]])
    offsets = np.flatnonzero((hopes >= padded[:-2]) & (hopes > padded[2:])).tolist()
    return [span for at in offsets for span in ((at, at), (at, at + 1), (at + 1, at + 1))]


def by_piece(document: Dossier, hopes: np.ndarray) -> dict[Extent, Lead]:
    proposed = defaultdict(set)
    for start, end, after in document.proposed - {each.guess[:3] for each in document.suspects}:
        first, last = document.piece_at(start)
        if first <= start < last:
            proposed[first].add((start - first, end - first, after))
    return {
        (first, last): Lead(hopes[first:last], proposed[first])
        for first, last in document.pieces
        if proposed[first] or hopes[first:last].any()
    }


def untried(document: Dossier, guesses: Sequence[Guess]) -> list[Passage]:
    """What the causal model has turned down gets another chance if the masked one proposes it."""

    def effect(guess: Guess) -> tuple[int, str]:
        first, last = document.piece_at(guess.start)
        return first, guess.moved(-first).applied(document.whole.text[first:last])

    if not guesses:
        return []
    known = {effect(guess) for guess in document.tried if guess[:3] not in document.proposed}
    known |= {effect(each.guess) for each in document.suspects}
    return document.around(guess for guess in guesses if effect(guess) not in known)
