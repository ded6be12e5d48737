"""Reading token trees with a model that knows only sequences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fcd_outlines.engines.transformers.passes import Memory
from fcd_outlines.engines.transformers.readers import Read, input_device, nodes_per_pass
from fcd_outlines.search.tree import Tree

Node = tuple[int, int]
"""A tree's number, and a node of it."""

# What a further pass costs, in tokens of a pass that is run anyway.
_PASS_IN_TOKENS = 8


class SequenceReader:
    """Right for any causal model: each new leaf's lineage is a row of an ordinary batch.

    With `forking`, lineages that share much are instead read side by side, a depth at a time, and
    the model's cache is forked where they part. With `as_logits`, outputs are whole logits.
    """

    def __init__(self, network: Any, *, forking: bool, as_logits: bool) -> None:
        self._layers = network if as_logits else network.get_decoder()
        self._device, self.forking, self._as_logits = input_device(network), forking, as_logits

    def start(self, shared: Sequence[int], trees: Sequence[Tree]) -> Memory:
        return {}

    def read(self, trees: Sequence[Tree], memory: Memory) -> Iterator[Read]:
        unread = {
            (number, node)
            for number, tree in enumerate(trees)
            for node in range(max(tree.evaluated, tree.stem), len(tree.tokens))
        }
        leaves = sorted(unread - {(number, trees[number].parents[node]) for number, node in unread})
        lineages = [[(n, node) for node in trees[n].lineage(leaf)] for n, leaf in leaves]
        if lineages:
            levels = _levels(trees, lineages) if self.forking else []
            forked = sum(len(level) + _PASS_IN_TOKENS for level in levels)
            if levels and forked < sum(map(len, lineages)):
                yield from self._by_depth(levels, unread)
            else:
                yield from self._by_lineage(trees, lineages, unread)
        for tree in trees:
            tree.evaluated = len(tree.tokens)

    def _by_lineage(
        self, trees: Sequence[Tree], lineages: list[list[Node]], unread: set[Node]
    ) -> Iterator[Read]:
        lineages.sort(key=len, reverse=True)
        while lineages:
            width = len(lineages[0])
            count = max(nodes_per_pass(self._device) // width, 1)
            batch, lineages = lineages[:count], lineages[count:]
            rows = [[trees[number].tokens[node] for number, node in line] for line in batch]
            # Padding on the right needs no mask, since no token sees what follows it.
            outputs, _ = self._run([row + row[-1:] * (width - len(row)) for row in rows], False)
            places = {
                node: row * width + depth
                for row, line in enumerate(batch)
                for depth, node in enumerate(line)
                if node in unread
            }
            unread -= places.keys()
            yield _picked(outputs, places)

    def _by_depth(self, levels: list["Level"], unread: set[Node]) -> Iterator[Read]:
        # The first pass reads all that comes before the first fork, leaf or wanted output.
        start = 1
        while start < len(levels) and _rows_before(levels[start]) == [*range(len(levels[0]))]:
            if any(node in unread for nodes in levels[start - 1].values() for node in nodes):
                break
            start += 1
        rows = [[token for _, token in line] for line in zip(*levels[:start], strict=True)]
        outputs, result = self._run(rows, True)
        name = next(key for key, value in result.items() if hasattr(value, "reorder_cache"))
        for depth in range(start - 1, len(levels)):
            level = levels[depth]
            if depth >= start:
                if (before := _rows_before(level)) != [*range(len(levels[depth - 1]))]:
                    result[name].reorder_cache(torch.as_tensor(before, device=self._device))
                rows = [[token] for _, token in level]
                outputs, result = self._run(rows, True, **{name: result[name]})
            places = {
                n: row for row, nodes in enumerate(level.values()) for n in nodes if n in unread
            }
            if places:
                yield _picked(outputs[:, -1:], places)

    def _run(self, rows: list[list[int]], caching: bool, **cache: Any) -> tuple[torch.Tensor, Any]:
        tokens = torch.as_tensor(rows, device=self._device)
        result = self._layers(input_ids=tokens, use_cache=caching, **cache)
        return result.logits if self._as_logits else result.last_hidden_state, result


Level = dict[tuple[int, int], set[Node]]
"""The rows of one depth, each as its row of the depth before and its token, with its nodes."""


def _levels(trees: Sequence[Tree], lineages: list[list[Node]]) -> list[Level]:
    """Lineages merged where their tokens are equal, so a shared instruction is one row."""
    levels: list[Level] = [defaultdict(set) for _ in range(max(map(len, lineages)))]
    numbers: list[dict[tuple[int, int], int]] = [{} for _ in levels]
    for lineage in lineages:
        row = 0
        for level, rows, (number, node) in zip(levels, numbers, lineage, strict=False):
            key = row, trees[number].tokens[node]
            level[key].add((number, node))
            row = rows.setdefault(key, len(rows))
    return levels


def _rows_before(level: Level) -> list[int]:
    return [row for row, _ in level]


def _picked(outputs: torch.Tensor, places: dict[Node, int]) -> Read:
    numbers, nodes = map(list, zip(*places, strict=True))
    return numbers, nodes, outputs.flatten(0, 1)[list(places.values())]
