"""A draft as the model reads it, and detours as the tokens that they change."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace
from itertools import accumulate, count

import numpy as np
from rapidfuzz.distance import Postfix

from fcd_outlines.index.vocabulary import Vocabulary
from fcd_outlines.search.draft import Detour, Draft
from fcd_outlines.search.problem import Problem
from fcd_outlines.search.tree import Tree

# What a token that is not yet scored is hoped to cost, in nats, if its detour is right.
HOPED_SURPRISE = 1.5
# The same for a token that the draft does not have there.
_HOPED_NEW_SURPRISE = 3.5
# How much of a later token's surprise a detour may still explain, for each token in between.
_FADING = 0.5
_JUDGED_CONTEXT = 2


class Reading:
    """The draft's tokens in a tree. `surprise[n]` is minus the log-probability of token `n`."""

    def __init__(self, problem: Problem, draft: Draft, vocabulary: Vocabulary) -> None:
        self.problem, self.draft, self.vocabulary = problem, draft, vocabulary
        self.text = draft.text + problem.ending
        self.tokens = vocabulary.encode(self.text)
        ends = accumulate(map(len, map(str.encode, self.text)), initial=0)
        offset_of = dict(zip(ends, count(), strict=False))
        bytes_before = [0, *accumulate(len(vocabulary.token_bytes[t]) for t in self.tokens)]
        #: The tokens that start at a whole character, and those characters' offsets.
        self.cuts = [n for n, byte in enumerate(bytes_before) if byte in offset_of]
        self.cut_offsets = [offset_of[bytes_before[n]] for n in self.cuts]
        self.surprise: list[float] = []
        self.trials: dict[tuple, Trial] = {}

    def plant(self, tree: Tree) -> None:
        """Start afresh in `tree`: a batch that ran out of memory may have left scores behind."""
        self.tree = tree
        for trial in self.trials.values():
            trial.log_probs.clear()
        #: `nodes[n]` predicts token `n`.
        self.nodes = tree.add(tree.stem, self.tokens[:-1])

    def release(self) -> None:
        """Trials point back here, so the tree's tensors would otherwise wait for the collector."""
        self.trials.clear()
        del self.tree

    def token_from(self, offset: int) -> int:
        """The first token that starts at or after a character offset."""
        return self.cuts[bisect_left(self.cut_offsets, offset)]

    def surprise_by_character(self) -> list[float]:
        """A token's surprise is shared out among its characters."""
        totals, lengths = np.add.reduceat(self.surprise, self.cuts[:-1]), np.diff(self.cut_offsets)
        return np.repeat(totals / lengths, lengths)[: len(self.draft.text)].tolist()

    def hope(self, first: int, stop: int) -> float:
        """How much of the surprise of these tokens a detour just before them may explain."""
        return sum(
            [
                max(surprise - HOPED_SURPRISE, 0.0) * _FADING**distance
                for distance, surprise in enumerate(self.surprise[first:stop])
            ]
        )

    def consider(self, detour: Detour) -> None:
        """Put a detour on trial, unless one as cheap has the same effect."""
        lookahead = self.problem.effort.lookahead
        # From one character earlier, because a change may merge with the token before it.
        left = bisect_right(self.cut_offsets, max(detour.start - 1, 0)) - 1
        right = bisect_left(self.cuts, self.token_from(detour.end) + lookahead)
        right = min(right, len(self.cuts) - 1)
        before = self.text[self.cut_offsets[left] : detour.start]
        after = self.text[detour.end : self.cut_offsets[right]]
        changed = detour.changed_marks
        key: tuple = (detour.start, detour.end, detour.text)
        if self.problem.effort.cheap:
            key = (changed,)  # Lists in another order are the same answer.
        known = self.trials.get(key)
        if not changed or (known and known.detour.extra_cost <= detour.extra_cost + 1e-6):
            return
        first, stop = self.cuts[left], self.cuts[right]
        tokens = self.vocabulary.encode(before + detour.text + after)
        while tokens and first < stop and tokens[0] == self.tokens[first]:
            first, tokens = first + 1, tokens[1:]
        if first < len(self.tokens):
            self.trials[key] = Trial(self, detour, range(first, stop), tokens)


@dataclass
class Trial:
    """A detour as `tokens` in place of the draft's tokens `replaced`, scored from the left."""

    reading: Reading
    detour: Detour
    replaced: range
    tokens: list[int]
    log_probs: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        old = self.reading.tokens[self.replaced.start : self.replaced.stop]
        #: How many tokens at the end are the draft's own.
        self.context = Postfix.similarity(old, self.tokens)

    @property
    def unscored(self) -> int:
        return len(self.tokens) - len(self.log_probs)

    def evidence(self) -> float:
        """Exact once every token is scored; until then, a hopeful guess."""
        reading, detour, stop = self.reading, self.detour, self.replaced.stop
        unread = min(self.unscored, self.context)
        evidence = sum(self.log_probs) + sum(reading.surprise[self.replaced.start : stop - unread])
        evidence += reading.hope(stop - unread, stop)
        evidence -= _HOPED_NEW_SURPRISE * (self.unscored - unread)
        if reading.problem.doubt:
            excess = self.surprise() - reading.problem.tolerance
            evidence -= reading.problem.doubt * max(excess, 0.0)
        evidence -= reading.problem.expected(detour)
        most = reading.problem.most_evidence
        return evidence if math.isnan(evidence) else max(-most, min(most, evidence))

    def surprise(self) -> float:
        judged = min(len(self.tokens), len(self.tokens) - self.context + _JUDGED_CONTEXT)
        return HOPED_SURPRISE * max(judged - len(self.log_probs), 0) - sum(self.log_probs[:judged])

    def gain(self) -> float:
        return self._gain(self.evidence())

    def _gain(self, evidence: float) -> float:
        return self.reading.problem.weight * evidence + self.detour.support - self.detour.extra_cost

    def scored(self) -> Detour:
        evidence = self.evidence()
        return replace(
            self.detour, evidence=evidence, gain=self._gain(evidence), surprise=self.surprise()
        )
