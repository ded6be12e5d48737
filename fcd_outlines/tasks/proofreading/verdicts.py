"""From a document's suspects and their odds to its edits and queries."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fcd_outlines.automata.edits import Copy
from fcd_outlines.chinese.dictionary import NO_WORD, dictionary
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.chinese.wording import legal_wording
from fcd_outlines.results import Edit
from fcd_outlines.tasks.proofreading.grammar import ProofreadingGrammar, RankerSpec
from fcd_outlines.tasks.proofreading.guesses import Guess
from fcd_outlines.tasks.proofreading.weights import Suspect

# Log-odds from which a slip counts as sure, in judging how many a document has.
_SURE = 3.0
# A word that legal prose has this often is a term.
_TERM = 20


def contests(suspects: Sequence[Suspect], odds: np.ndarray) -> Iterator[list[int]]:
    """The best suspect and those that touch it, best first; then the same among the rest."""
    claimed: dict[int, list[int]] = {}
    found: list[list[int]] = []
    for number in np.argsort(-odds, kind="stable").tolist():
        guess = suspects[number].guess
        reach = range(guess.start, guess.end + 1)
        if rivals := next((claimed[at] for at in reach if at in claimed), None):
            rivals.append(number)
        else:
            found.append([number])
            claimed |= dict.fromkeys(reach, found[-1])
    return iter(found)


def rarity(spec: RankerSpec, whole: Copy, suspects: Sequence[Suspect], odds: np.ndarray) -> float:
    """In a long text with few sure slips, a doubtful one is most likely a rare word."""
    sure = sum(odds[best] >= _SURE for best, *_ in contests(suspects, odds))
    characters_per_slip = len(whole.text) / (sure + 1)
    return min(math.log(max(characters_per_slip / spec.characters_per_slip, 1)), spec.most_rarity)


def verdicts(
    grammar: ProofreadingGrammar, whole: Copy, suspects: Sequence[Suspect], odds: np.ndarray
) -> tuple[list[Edit], list[Edit]]:
    """The edits and the queries.

    A confidence is an edit's share of the probability among its rivals and the text as it stands.
    """
    spec, reasons, found = grammar.ranker, grammar.reasons, []
    for rivals in contests(suspects, odds):
        best, own = suspects[rivals[0]], odds[rivals[0]]
        share = math.exp(own - np.logaddexp.reduce(odds[rivals], initial=0.0))
        if share >= spec.least_for_a_query:
            both_fit = own < spec.swap_odds or best.guess.odds < spec.swap_usage
            swap = reasons.swap * (both_fit and swaps_terms(whole.text, best.guess))
            doubt = reasons.doubtful * (share < spec.least_confidence)
            found.append(_edit(whole, best.guess, share, best.reason or swap or doubt))
    return _within_language(grammar, whole, found)


def as_written(
    grammar: ProofreadingGrammar, whole: Copy, suspects: Sequence[Suspect]
) -> tuple[list[Edit], list[Edit]]:
    """The paper's method doubts nothing that it wrote."""
    found = [_edit(whole, each.guess, 1 / (1 + math.exp(-each.guess.odds))) for each in suspects]
    return _within_language(grammar, whole, found)


def _edit(whole: Copy, guess: Guess, confidence: float, reason: str = "") -> Edit:
    start, end, after, kind, _ = guess
    return Edit(start, end, whole.text[start:end], after, kind, round(confidence, 3), reason)


def _within_language(
    grammar: ProofreadingGrammar, whole: Copy, found: Sequence[Edit]
) -> tuple[list[Edit], list[Edit]]:
    """Edits that the document's automaton accepts all together, and the others as queries."""
    reasons, edits, queries = grammar.reasons, list[Edit](), list[Edit]()
    for edit in sorted(found, key=lambda edit: edit.start):
        fits = edit.reason or whole.allows((e.start, e.end, e.after) for e in [*edits[-1:], edit])
        if reason := edit.reason or reasons.crowded * (not fits):
            queries.append(replace(edit, reason=reasons.sentence.format(reason=reason)))
        else:
            edits.append(edit)
    return edits, queries


def swaps_terms(text: str, guess: Guess) -> bool:
    """Whether a word of legal prose would become another, as 货款 would become 贷款."""
    start, end, after = guess[:3]
    if len(after) != end - start or after in characters().same_strokes(text[start:end]):
        return False  # A slip such as 己经 is frequent enough to pass for a word.
    return any(
        _is_term(text[at : at + 2]) and _is_term(text[at:start] + after + text[end : at + 2])
        for at in range(max(end - 2, 0), start + 1)
    )


def _is_term(pair: str) -> bool:
    return dictionary().tier(pair) != NO_WORD and legal_wording().count(pair) >= _TERM
