"""Reading token trees with a model that knows only sequences."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import torch

from fcd_outlines.engines.transformers.readers import Read, input_device, nodes_per_pass
from fcd_outlines.search.tree import Tree

Node = tuple[int, int]
"""A tree's number, and a node of it."""

Cache = dict[str, Any]
"""The model's cache, under the name that the model gives it. Empty before the first pass."""

# What a further pass costs, in tokens of a pass that is run anyway.
_PASS_IN_TOKENS = {"cpu": 32}
_ACCELERATED_PASS_IN_TOKENS = 512
# In all rows of the cache together.
_MOST_KEPT_TOKENS = 1 << 14


class Lineage(NamedTuple):
    nodes: list[Node]
    tokens: tuple[int, ...]
    #: The depth at which its prompt ends.
    stem: int


class Level(NamedTuple):
    """One pass, over the depths from `start`. Lineages that are alike so far share a row."""

    start: int
    #: For each row: its row in the level before, and its tokens.
    rows: list[tuple[int, tuple[int, ...]]]
    #: The lineages that reach it, each with its row.
    members: list[tuple[Lineage, int]]

    @property
    def width(self) -> int:
        return max(len(tokens) for _, tokens in self.rows)


class Plan(NamedTuple):
    """With no levels, each lineage is read from its start."""

    #: In tokens.
    cost: int
    lineages: list[Lineage]
    levels: list[Level]


class SequenceReader:
    """Right for any causal model: each new leaf's lineage is a row of an ordinary batch.

    Given `strides`, lineages that share much are instead read side by side, so many tokens at a
    time, and the model's cache is forked where they part. With `as_logits`, outputs are logits.
    """

    def __init__(self, network: Any, *, as_logits: bool, strides: Sequence[int] = ()) -> None:
        self._layers = network if as_logits else network.get_decoder()
        self._device, self.strides, self._as_logits = input_device(network), strides, as_logits
        self._takes_positions = "position_ids" in inspect.signature(self._layers.forward).parameters
        self._pass_cost = _PASS_IN_TOKENS.get(self._device.type, _ACCELERATED_PASS_IN_TOKENS)
        self._instruction = lru_cache(maxsize=2)(lambda tokens: self.run([tokens], {})[1])

    def start(self, shared: Sequence[int], trees: Sequence[Tree]) -> int:
        return len(shared)

    def read(self, trees: Sequence[Tree], memory: int) -> Iterator[Read]:
        unread = {
            (number, node)
            for number, tree in enumerate(trees)
            for node in range(max(tree.evaluated, tree.stem), len(tree.tokens))
        }
        leaves = sorted(unread - {(number, trees[number].parents[node]) for number, node in unread})
        by_tree: dict[int, list[Lineage]] = defaultdict(list)
        for number, leaf in leaves:
            tree, path = trees[number], trees[number].lineage(leaf)
            tokens = tuple(tree.tokens[node] for node in path)
            by_tree[number].append(Lineage([(number, node) for node in path], tokens, tree.stem))
        # Trees share passes when read together, but apart each prompt can be read in one.
        apart = [plan for own in by_tree.values() for plan in self._plans(own, memory)]
        together = self._plans([*chain(*by_tree.values())], memory) if len(by_tree) > 1 else apart
        for plan in min(together, apart, key=lambda plans: sum(each.cost for each in plans)):
            if plan.levels:
                yield from self._by_level(plan.levels, unread, memory)
            else:
                yield from self._by_lineage(plan.lineages, unread)
        for tree in trees:
            tree.evaluated = len(tree.tokens)

    def run(
        self, rows: Sequence[Sequence[int]], cache: Cache | None, start: int = 0
    ) -> tuple[torch.Tensor, Cache]:
        """The rows go on from the `start` tokens in the cache."""
        # A last short stride is filled up, as a model may treat a single token in another way.
        width = max(*map(len, rows), min(self.strides, default=1) if start else 1)
        # Padding on the right needs no mask, since no token sees what follows it.
        padded = [[*row, *[row[-1]] * (width - len(row))] for row in rows]
        tokens, given = torch.as_tensor(padded, device=self._device), dict(cache or {})
        if start and self._takes_positions:
            positions = torch.arange(start, start + width, device=self._device)
            given["position_ids"] = positions.expand_as(tokens)
        result = dict(self._layers(input_ids=tokens, use_cache=cache is not None, **given))
        outputs = result["logits" if self._as_logits else "last_hidden_state"]
        return outputs, {name: own for name, own in result.items() if _is_cache(own)}

    def fork(self, cache: Cache, rows: Sequence[int]) -> None:
        ((name, own),) = cache.items()
        if isinstance(own, list):
            cache[name] = [state[[*rows]] for state in own]
        else:
            own.reorder_cache(torch.as_tensor(rows, device=self._device))

    def _plans(self, lineages: list[Lineage], shared: int) -> list[Plan]:
        """The cheapest way to read them: one plan, or more if its cache would be too large."""

        def by_levels(first: int, stride: int) -> Plan:
            levels = _levels(lineages, first, stride)
            new = levels[levels[0].width == shared :]
            cost = sum(len(level.rows) * level.width + self._pass_cost for level in new)
            return Plan(cost, lineages, levels)

        afresh = Plan(sum(len(each.tokens) for each in lineages) + self._pass_cost, lineages, [])
        openings = {shared or 1, min(each.stem for each in lineages) or 1}
        others = (by_levels(first, stride) for first in openings for stride in self.strides)
        best = min([afresh, *others], key=lambda plan: plan.cost)
        kept = (len(level.rows) * (level.start + level.width) for level in best.levels)
        if len(lineages) == 1 or max(kept, default=0) <= _MOST_KEPT_TOKENS:
            return [best]
        in_order, half = sorted(lineages, key=lambda each: each.tokens), len(lineages) // 2
        return self._plans(in_order[:half], shared) + self._plans(in_order[half:], shared)

    def _by_lineage(self, lineages: list[Lineage], unread: set[Node]) -> Iterator[Read]:
        lineages.sort(key=lambda each: -len(each.tokens))
        while lineages:
            count = max(nodes_per_pass(self._device) // len(lineages[0].tokens), 1)
            batch, lineages = lineages[:count], lineages[count:]
            outputs, _ = self.run([each.tokens for each in batch], None)
            yield from _picked(outputs, 0, [*zip(batch, range(count), strict=False)], unread)

    def _by_level(self, levels: list[Level], unread: set[Node], shared: int) -> Iterator[Read]:
        cache: Cache = {}
        for before, level in zip([None, *levels], levels, strict=False):
            parents, rows = zip(*level.rows, strict=True)
            if before is None and level.width == shared:
                cache = copy.deepcopy(self._instruction(rows[0]))
                continue
            if before and parents != (*range(len(before.rows)),):
                self.fork(cache, parents)
            outputs, cache = self.run(rows, cache, level.start)
            yield from _picked(outputs, level.start, level.members, unread)


def _is_cache(result: object) -> bool:
    return isinstance(result, list) or hasattr(result, "reorder_cache")


def _levels(lineages: list[Lineage], first: int, stride: int) -> list[Level]:
    """One of `first` tokens, and the others of `stride`."""
    longest = max(len(each.tokens) for each in lineages)
    levels, members = [], [(each, 0) for each in lineages]
    for start, end in pairwise([0, *range(first, longest + stride, stride)]):
        rows: dict[tuple[int, tuple[int, ...]], int] = {}
        members = [
            (each, rows.setdefault((row, each.tokens[start:end]), len(rows)))
            for each, row in members
            if len(each.tokens) > start
        ]
        levels.append(Level(start, [*rows], members))
    return levels


def _picked(
    outputs: torch.Tensor, start: int, members: list[tuple[Lineage, int]], unread: set[Node]
) -> Iterator[Read]:
    """Those of the unread nodes, which then count as read."""
    width = outputs.shape[1]
    places = {
        node: row * width + column
        for each, row in members
        for column, node in enumerate(each.nodes[start : start + width])
        if node in unread
    }
    if places:
        unread -= places.keys()
        numbers, nodes = map(list, zip(*places, strict=True))
        yield numbers, nodes, outputs.flatten(0, 1)[list(places.values())]
