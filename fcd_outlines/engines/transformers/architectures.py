"""Which way of reading trees is the fastest that is right for a model."""

import copy
import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from fcd_outlines.engines.transformers.head import Head
from fcd_outlines.engines.transformers.precision import arithmetic_of
from fcd_outlines.engines.transformers.readers import Reader, TreeReader, input_device
from fcd_outlines.engines.transformers.sequences import SequenceReader
from fcd_outlines.search.tree import Tree

TREE_ARCHITECTURES = frozenset(
    {
        *("gemma2", "gemma3_text", "gemma4_text", "glm", "glm4", "glm4_moe", "llama"),
        *("ministral", "ministral3", "mistral", "mixtral", "phi", "phi3", "phimoe"),
        *("qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "qwen3_5_text", "qwen3_5_moe_text"),
    }
)
"""Those that the tests hold equal to a plain forward pass. Any other is tried as it loads."""

_ATTENTION_LAYERS = {"full_attention", "sliding_attention"}
# How far from a plain pass's logits a reader may be, as a share of their spread. Rounding
# alone moves a real model's by up to 0.05 in bfloat16.
_TOLERANCE = {torch.float32: 1e-3}
_HALF_PRECISION_TOLERANCE = 0.1
STRIDES = (2, 4, 8, 16, 64)


def reader_for(network: Any, name: str) -> tuple[Reader, Head]:
    config, head = network.config.get_text_config(), Head.of(network)
    tested = config.model_type in TREE_ARCHITECTURES and not _looks_ahead(config)
    # A model's own code may go by the name of one that is tested.
    built_in = type(network.get_decoder()).__module__.startswith("transformers.")
    if tested and built_in and head.weight is not None:
        return TreeReader(network), head
    reader, head = next(
        (
            (reader, each_head)
            for build, each_head in _candidates(network, head)
            if (reader := _if_right(build, each_head, network))
        ),
        (SequenceReader(network, as_logits=True), Head()),
    )
    if not isinstance(reader, TreeReader):
        logging.getLogger(__name__).warning(
            "%s (%s) cannot read a tree of tokens in one pass, so it will be several times slower "
            "than a Qwen or Llama of its size.",
            name,
            config.model_type,
        )
    return reader, head


def output_device(network: Any, head: Head) -> torch.device:
    return input_device(network) if head.weight is None else head.weight.device


def _candidates(network: Any, head: Head) -> Iterator[tuple[Callable[[], Reader], Head]]:
    config = network.config.get_text_config()
    # A short trial would not show what a layer of another kind does to a long text.
    attends = set(getattr(config, "layer_types", None) or ()) <= _ATTENTION_LAYERS
    if head.weight is not None:
        if attends and network.is_backend_compatible() and not _looks_ahead(config):
            yield partial(TreeReader, network), head
        yield partial(_sequence_reader, network, as_logits=False), head
    yield partial(_sequence_reader, network, as_logits=True), Head()


def _sequence_reader(network: Any, as_logits: bool) -> SequenceReader:
    """Some models cannot go on from a copy of their cache, and some only a token at a time."""
    reader, tokens = SequenceReader(network, as_logits=as_logits), _trial_tokens(network)
    rows, opening = [tokens[:12], tokens[12:24]], 8
    plain = reader.run(rows, None)[0][[1, 1, 0], opening:].float()

    def error(stride: int) -> float:
        try:
            cache, found = copy.deepcopy(reader.run([row[:opening] for row in rows], {})[1]), []
            reader.fork(cache, [1, 1, 0])
            for start in range(opening, len(rows[0]), stride):
                onward = [rows[n][start : start + stride] for n in (1, 1, 0)]
                outputs, cache = reader.run(onward, cache, start)
                found.append(outputs)
            return float((torch.cat(found, 1) - plain).std() / plain.std())
        except Exception:  # As in `_if_right`.
            return math.inf

    # A lost state may hide in half precision's tolerance, but not beside the rounding itself.
    singly, in_strides = error(1), error(2)
    if in_strides <= min(max(2 * singly, _TOLERANCE[torch.float32]), _tolerance(network)):
        return SequenceReader(network, as_logits=as_logits, strides=STRIDES)
    strides = [1] if singly <= _tolerance(network) else []
    return SequenceReader(network, as_logits=as_logits, strides=strides)


def _trial_tokens(network: Any) -> list[int]:
    """Past the control tokens, on which rounding tells most."""
    return [*range(network.get_input_embeddings().num_embeddings)[:1200][-30:]]


def _tolerance(network: Any) -> float:
    return _TOLERANCE.get(arithmetic_of(network), _HALF_PRECISION_TOLERANCE)


def _looks_ahead(config: Any) -> bool:
    return getattr(config, "use_bidirectional_attention", None) not in (None, False, "vision")


@torch.inference_mode()
def _if_right(build: Callable[[], Reader], head: Head, network: Any) -> Reader | None:
    """The reader, if it scores a small tree that grows twice as the network scores each branch."""
    tokens = _trial_tokens(network)
    tree, home = Tree(tokens[:3]), output_device(network, head)
    try:
        reader = build()
        memory = reader.start([], [tree])
        trunk = tree.add(tree.stem, tokens[3:9])
        list(reader.read([tree], memory))
        leaves = [tree.add(fork, [n, tokens[9]])[-1] for fork in trunk[2:6] for n in tokens[10:14]][
            ::5
        ]
        found = {
            node: logits
            for _, nodes, outputs in reader.read([tree], memory)
            for node, logits in zip(nodes, head.logits(outputs.to(home)), strict=True)
        }
    except Exception:  # A model that is run in a way that it does not know fails in its own way.
        return None
    for leaf in leaves:
        branch = [[tree.tokens[node] for node in tree.lineage(leaf)]]
        plain = network(torch.tensor(branch, device=input_device(network))).logits[0, -1].float()
        if not (found[leaf].to(plain) - plain).std() <= _tolerance(network) * plain.std():
            return None
    return reader
