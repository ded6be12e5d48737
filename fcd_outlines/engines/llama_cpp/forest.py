"""A batch of cases as token trees, and llama.cpp's probabilities along them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from fcd_outlines.engines.engine import best_of
from fcd_outlines.engines.llama_cpp.sequences import Branch, Sequences
from fcd_outlines.engines.llama_cpp.weights import GgufWeights
from fcd_outlines.engines.transformers.head import Head as TorchHead
from fcd_outlines.engines.transformers.head import log_sum_exp
from fcd_outlines.search.scoring import Offers, TreeNode
from fcd_outlines.search.tree import Tree

# A whole row of logits can take a megabyte.
_STATES_AT_ONCE, _ROWS_AT_ONCE = 256, 64
# Outputs beyond this are dropped, oldest first, and read again if they are asked for.
_BYTES_KEPT = 1 << 28


class Head:
    """Logits from the rows of the output layer that are needed, and from no others."""

    def __init__(self, weights: GgufWeights, tokens: np.ndarray) -> None:
        rows = torch.from_numpy(weights.output_rows(tokens))
        self._head = TorchHead(rows, cap=weights.logit_cap)

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self._head.logits(torch.from_numpy(states)).numpy()

    def token_logits(self, states: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """One for each row of `states`."""
        asked = map(torch.from_numpy, (states, np.arange(len(states)), columns))
        return self._head.token_logits(*asked).numpy()


@dataclass(frozen=True)
class Scope:
    """The tokens among which probabilities are normalised."""

    ids: np.ndarray
    #: Each token's place among `ids`, or -1.
    columns: np.ndarray
    #: With one, a node's output is its last hidden state. Without, it is all its logits.
    head: Head | None


class LlamaForest:
    """A `LogitsForest`. It reads only the nodes that are asked about, and those before them."""

    def __init__(
        self, weights: GgufWeights, sequences: Sequences, trees: list[Tree], scope: Scope
    ) -> None:
        self._weights, self._sequences, self.trees, self._scope = weights, sequences, trees, scope
        self._outputs: dict[TreeNode, np.ndarray] = {}
        self._normalisers: dict[TreeNode, float] = {}

    def logits(self, places: Sequence[TreeNode]) -> torch.Tensor:
        rows = self._read(places, hidden=False)
        return torch.from_numpy(np.stack([rows[place] for place in places]))

    def log_probs(self, places: Sequence[TreeNode], tokens: Sequence[int]) -> list[float]:
        found, ids, head = np.zeros(len(places)), np.array(tokens, int), self._scope.head
        for some, outputs, numbers, rows in self._in_blocks(places):
            if new := [row for row, place in enumerate(some) if place not in self._normalisers]:
                totals = log_sum_exp(torch.from_numpy(self._scope_logits(outputs[new])))
                self._normalisers.update(zip((some[n] for n in new), totals.tolist(), strict=True))
            own, normalisers = ids[numbers], np.array([self._normalisers[some[n]] for n in rows])
            columns = self._scope.columns[own]
            logits = head.token_logits(outputs[rows], columns) if head else outputs[rows, own]
            if (outside := columns < 0).any():
                if head:
                    others = Head(self._weights, own[outside])
                    logits[outside] = others.token_logits(
                        outputs[rows[outside]], np.arange(outside.sum())
                    )
                normalisers[outside] = np.logaddexp(normalisers, logits)[outside]
            found[numbers] = logits - normalisers
        return found.tolist()

    def best_offers(
        self, places: Sequence[TreeNode], offers: Sequence[Offers], count: int
    ) -> list[list[tuple[int, float]]]:
        found: list[list[tuple[int, float]]] = [[] for _ in places]
        for _, outputs, numbers, rows in self._in_blocks(places):
            log_probs = torch.from_numpy(self._scope_logits(outputs)).log_softmax(-1).numpy()
            for number, row in zip(numbers, rows, strict=True):
                tokens, bonuses = offers[number]
                columns = self._scope.columns[tokens]
                totals = np.where(columns < 0, -np.inf, log_probs[row, columns] + bonuses)
                found[number] = best_of(totals, count)
        return found

    def _scope_logits(self, outputs: np.ndarray) -> np.ndarray:
        return self._scope.head(outputs) if self._scope.head else outputs[:, self._scope.ids]

    def _in_blocks(
        self, places: Sequence[TreeNode]
    ) -> Iterator[tuple[list[TreeNode], np.ndarray, list[int], np.ndarray]]:
        """Some distinct places, their outputs, which of `places` they are, and the row of each."""
        numbers = defaultdict(list)
        for number, place in enumerate(places):
            numbers[place].append(number)
        distinct, head = list(numbers), self._scope.head
        at_once = _STATES_AT_ONCE if head else _ROWS_AT_ONCE
        for first in range(0, len(distinct), at_once):
            some = distinct[first : first + at_once]
            unread = [place for place in some if place not in self._outputs]
            self._outputs |= self._read(unread, hidden=head is not None)
            outputs = np.stack([self._outputs[place] for place in some])
            for old in list(self._outputs)[: -(_BYTES_KEPT // outputs[0].nbytes)]:
                del self._outputs[old]
            rows = np.arange(len(some)).repeat([len(numbers[place]) for place in some])
            yield some, outputs, [number for place in some for number in numbers[place]], rows

    def _read(self, places: Sequence[TreeNode], hidden: bool) -> dict[TreeNode, np.ndarray]:
        """Along as few branches as hold all the places."""
        left, branches, covered = set(places), list[Branch](), list[TreeNode]()
        order = {tree: number for number, tree in enumerate(self.trees)}
        for tree, leaf in sorted(left, key=lambda place: (order[place[0]], -place[1])):
            if (tree, leaf) in left:
                lineage = tree.lineage(leaf)
                wanted = [n for n in range(tree.stem, len(lineage)) if (tree, lineage[n]) in left]
                branches.append(Branch([tree.tokens[node] for node in lineage], wanted))
                covered += (own := [(tree, lineage[n]) for n in wanted])
                left.difference_update(own)
        return dict(zip(covered, self._sequences.read(branches, hidden), strict=True))
