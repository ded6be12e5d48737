"""Ways to read the new nodes of token trees: all at once, or as ordinary sequences."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Protocol

import torch

from fcd_outlines.engines.transformers.attention import OVER_TREES, with_attention
from fcd_outlines.engines.transformers.delta_rule import DELTA_LAYERS, TreeDeltaRule
from fcd_outlines.engines.transformers.passes import Memory, TreePass
from fcd_outlines.search.tree import Tree

Read = tuple[list[int], list[int], torch.Tensor]
"""Trees by number, a node of each, and those nodes' outputs."""

_NODES_PER_PASS = {"cpu": 512}
_NODES_PER_ACCELERATED_PASS = 8192
_MASK_CELLS_PER_PASS = 1 << 22


class Reader(Protocol):
    def start(self, shared: Sequence[int], trees: Sequence[Tree]) -> Any:
        """The memory of a new forest, whose trees all begin with `shared`."""

    def read(self, trees: Sequence[Tree], memory: Any) -> Iterator[Read]:
        """The outputs of the unread nodes, from each stem on."""


def nodes_per_pass(device: torch.device) -> int:
    return _NODES_PER_PASS.get(device.type, _NODES_PER_ACCELERATED_PASS)


def input_device(network: Any) -> torch.device:
    embeddings = network.get_input_embeddings()
    running = getattr(getattr(embeddings, "_hf_hook", None), "execution_device", None)
    return embeddings.weight.device if running is None else torch.device(running)


class TreeReader:
    """The fast path: each node is read once."""

    def __init__(self, network: Any) -> None:
        self._layers, self._device = (
            with_attention(network.get_decoder(), OVER_TREES),
            input_device(network),
        )
        for name, module in list(self._layers.named_modules()):
            if type(module).__name__ in DELTA_LAYERS:
                self._layers.set_submodule(name, TreeDeltaRule(module))
        self.before_each_pass: Callable[[], None] = lambda: None
        self._instruction = lru_cache(maxsize=8)(self._read_instruction)

    def start(self, shared: Sequence[int], trees: Sequence[Tree]) -> Memory:
        for tree in trees:
            tree.evaluated = len(shared)
        return dict(self._instruction(tuple(shared))) if shared else {}

    def read(self, trees: Sequence[Tree], memory: Memory) -> Iterator[Read]:
        while unread := [n for n, tree in enumerate(trees) if tree.evaluated < len(tree.tokens)]:
            self.before_each_pass()
            largest, first = max(len(tree.tokens) for tree in trees), unread[0]
            ranges = self._next_nodes(trees[first : unread[-1] + 1], largest)
            some = trees[first : first + len(ranges)]
            tree_pass = TreePass(some, ranges, first, memory, (len(trees), largest))
            outputs = tree_pass.run(self._layers, self._device)
            numbers, wanted, parts = list[int](), list[int](), []
            by_tree = zip(some, ranges, outputs.split([*map(len, ranges)]), strict=True)
            for number, (tree, nodes, states) in enumerate(by_tree, first):
                prompt, tree.evaluated = max(tree.stem - nodes.start, 0), nodes.stop
                numbers += [number] * len(nodes[prompt:])
                wanted += nodes[prompt:]
                parts.append(states[prompt:])
            yield numbers, wanted, outputs if len(wanted) == len(outputs) else torch.cat(parts)

    def _next_nodes(self, trees: Sequence[Tree], largest: int) -> list[range]:
        """As many unread nodes of neighbouring trees as one pass has room for."""
        room = min(nodes_per_pass(self._device), max(_MASK_CELLS_PER_PASS // largest, 128))
        ranges: list[range] = []
        for tree in trees:
            nodes = range(tree.evaluated, len(tree.tokens))
            if ranges and len(nodes) > room:
                break
            ranges.append(nodes[:room])
            room -= len(ranges[-1])
        return ranges

    def _read_instruction(self, tokens: tuple[int, ...]) -> Memory:
        memory: Memory = {}
        tree_pass = TreePass([Tree(tokens)], [range(len(tokens))], 0, memory, (1, len(tokens)))
        tree_pass.run(self._layers, self._device)
        return {entry: kept[:, :, : len(tokens)].clone() for entry, kept in memory.items()}
