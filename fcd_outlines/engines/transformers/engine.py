"""A Transformers model with its tokenizer."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch

from fcd_outlines.cache import digest
from fcd_outlines.engines.engine import Engine, Frame
from fcd_outlines.engines.transformers.attention import IN_FLOAT32, with_attention
from fcd_outlines.engines.transformers.forest import TorchForest
from fcd_outlines.engines.transformers.precision import arithmetic_of
from fcd_outlines.engines.transformers.readers import TreeReader
from fcd_outlines.engines.transformers.scorer import Scorer
from fcd_outlines.engines.transformers.sequences import SequenceReader
from fcd_outlines.errors import ModelError
from fcd_outlines.generation.requests import Guidance
from fcd_outlines.index.vocabulary import Vocabulary

_ACCELERATOR_BATCH = (64, 32_768)
_FREE_ON_AN_ACCELERATOR = 1024
# Where weights are narrowed to save memory, keys and values should not take it back.
_SMALL_MEMORY_BATCH = (8, 1536)
# Sequences take many small passes, which more cases can share.
_REREADING_BATCH = (64, 12_288)
_SLOT = "\ue000case\ue000"
# Without one, Llama 3's templates state today's date, and answers would depend on the day.
_TEMPLATE_DATE = "01 Jan 2025"


class TransformersEngine(Engine):
    def __init__(self, network: Any, tokenizer: Any, name: str = "") -> None:
        self.network, config = network.eval(), network.config.get_text_config()
        name = name or network.name_or_path or type(network).__name__
        settings = getattr(network, "generation_config", None)
        stops = [*_as_list(config, "eos_token_id"), *_as_list(settings, "eos_token_id")]
        vocabulary = Vocabulary.from_tokenizer(tokenizer, stops)
        width = network.get_input_embeddings().num_embeddings
        if any(vocabulary.token_bytes[width:]) or vocabulary.stop_ids[-1] >= width:
            raise ModelError(f"the tokenizer of {name} has more tokens than its model")
        super().__init__(name, vocabulary, _context(config), frame_of(tokenizer, settings))
        self._scorer = Scorer(network, name, vocabulary, self.alphabet_tokens)
        self.device, self.rereads = str(self._scorer.device), not self.reads_trees
        self.saves_memory = self.precision.startswith("int8")
        if self._scorer.head.weight is None:
            # Each node then keeps a whole row of logits.
            self.batch_limits = (4, self.batch_limits[1])
        elif self._scorer.device.type != "cpu" and self.reads_trees:
            self.batch_limits, self.free_nodes = _ACCELERATOR_BATCH, _FREE_ON_AN_ACCELERATOR
        elif self.saves_memory:
            self.batch_limits = _SMALL_MEMORY_BATCH
        elif self.rereads:
            self.batch_limits = _REREADING_BATCH
        if isinstance(reader := self._scorer.reader, SequenceReader) and reader.strides == [1]:
            # A pass for each token is dearer than the detours that pruning would save.
            self.free_nodes = sys.maxsize

    @property
    def reads_trees(self) -> bool:
        """Whether the model is on the fast path."""
        return isinstance(self._scorer.reader, TreeReader)

    @property
    def precision(self) -> str:
        arithmetic = str(arithmetic_of(self.network)).removeprefix("torch.")
        int8 = any(weight.dtype == torch.int8 for weight in self.network.parameters())
        return f"int8 in {arithmetic}" if int8 else arithmetic

    @cached_property
    def signature(self) -> str:
        sums = [checksum(weight) for weight in self.network.parameters() if not weight.is_meta]
        arithmetic = str(arithmetic_of(self.network))
        return digest(sums, arithmetic, self.vocabulary.signature, self.frame.turn)

    @cached_property
    def writer(self) -> Any:
        """The network as `generate` runs it best."""
        network = self.network
        slow = self._scorer.device.type == "cpu" and arithmetic_of(network) != torch.float32
        if slow and self.reads_trees and network.config._attn_implementation == "sdpa":
            return with_attention(network, IN_FLOAT32)
        return network

    def forest(
        self, shared: Sequence[int], prompts: Sequence[Sequence[int]], alphabet: str | None = None
    ) -> TorchForest:
        return TorchForest(self._scorer, self.check_length, shared, prompts, alphabet)

    def before_each_pass(self, call: Callable[[], None]) -> None:
        if isinstance(reader := self._scorer.reader, TreeReader):
            reader.before_each_pass = call

    def generator(self, guidances: Sequence[Guidance]) -> Any:
        import outlines

        from fcd_outlines.engines.transformers.writing import ExactTransformers
        from fcd_outlines.generation.processor import guide

        beams = max((guidance.beams for guidance in guidances), default=1)
        model = ExactTransformers(self, self.writer, beams, self.reads_trees)
        processor = guide(self.vocabulary, guidances) if guidances else None
        return outlines.Generator(model, processor=processor)


def frame_of(tokenizer: Any, settings: object = None) -> Frame:
    bos = tokenizer.bos_token_id
    opening = [bos] if bos is not None and tokenizer.encode("a")[0] == bos else []
    if not getattr(tokenizer, "chat_template", None):
        # Baichuan2 has no template, and names its turn markers in its generation settings.
        user = _as_list(settings, "user_token_id")
        return Frame(opening, (user, _as_list(settings, "assistant_token_id")) if user else None)
    rendered = tokenizer.apply_chat_template(
        [{"role": "user", "content": _SLOT}],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
        date_string=_TEMPLATE_DATE,
    )
    before, _, after = rendered.partition(_SLOT)
    if after.rfind("<think>") > after.rfind("</think>"):
        after = after.rstrip() + "\n\n</think>\n\n"
    before, after = (tokenizer.encode(text, add_special_tokens=False) for text in (before, after))
    return Frame(opening, (before, after))


def _context(config: Any) -> int:
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this, Phi turns every position of a pass differently: a case would alter its batch.
        return rope["original_max_position_embeddings"]
    return (
        getattr(config, "max_position_embeddings", None)
        or getattr(config, "model_max_length", None)
        or 32_768
    )


def checksum(weight: torch.Tensor) -> list[int]:
    """A sum and a sample of the bits. Unlike floats, integers add up alike on any device."""
    kind = getattr(torch, f"int{8 * weight.element_size()}")
    bits = weight.detach().flatten().view(kind)
    return [int(bits.sum(dtype=kind)), *bits[:: max(len(bits) // 16, 1)].tolist()]


def _as_list(settings: object, name: str) -> list[int]:
    value = getattr(settings, name, None)
    return [] if value is None else [value] if isinstance(value, int) else list(value)
