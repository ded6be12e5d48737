"""A Transformers model with its tokenizer, and how it is prompted."""

from functools import cached_property, lru_cache
from typing import Any

import torch

from fcd_outlines.cache import digest
from fcd_outlines.decoding.problem import Prompt
from fcd_outlines.errors import CaseError, ModelError
from fcd_outlines.index.vocabulary import Vocabulary

_SLOT = "\ue000case\ue000"
# Without one, Llama 3's templates state today's date, and answers would depend on the day.
_TEMPLATE_DATE = "01 Jan 2025"


class LanguageModel:
    def __init__(self, network: Any, tokenizer: Any, name: str = "") -> None:
        self.network, self.tokenizer = network.eval(), tokenizer
        self.name: str = name or network.name_or_path or type(network).__name__
        config = network.config.get_text_config()
        settings = getattr(network, "generation_config", None)
        stops = [*_as_list(config, "eos_token_id"), *_as_list(settings, "eos_token_id")]
        self.vocabulary = Vocabulary.from_tokenizer(tokenizer, stops)
        width = network.get_input_embeddings().num_embeddings
        if any(self.vocabulary.token_bytes[width:]) or self.vocabulary.stop_ids[-1] >= width:
            raise ModelError(f"the tokenizer of {self.name} has more tokens than its model")
        self.context: int = (
            getattr(config, "max_position_embeddings", None)
            or getattr(config, "model_max_length", None)
            or 32_768
        )
        self._instruction_tokens = lru_cache(maxsize=64)(self.vocabulary.encode)

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def is_chat(self) -> bool:
        return self._chat_frame is not None

    @cached_property
    def signature(self) -> str:
        """Tells models apart by their weights, wherever they are stored."""
        sums = [_checksum(weight) for weight in self.network.parameters() if not weight.is_meta]
        return digest(sums, str(self.network.dtype), self.vocabulary.signature, self._chat_frame)

    def prompt_tokens(self, prompt: Prompt) -> tuple[list[int], list[int]]:
        """The tokens that cases share, and the rest. Only the frame holds control tokens."""
        encode = self.vocabulary.encode
        if prompt.chat and self._chat_frame:
            before, after = self._chat_frame
            rest = [*encode(prompt.case), *after, *encode(prompt.lead)]
        else:
            before = self._text_opening
            lead = f"\n{prompt.lead}" if prompt.case else prompt.lead
            rest = encode(prompt.case + lead)
        shared = before + self._instruction_tokens(prompt.instruction)
        if not shared and not rest:
            shared = [self.vocabulary.stop_ids[0]]
        # The last token is each case's own, because its output starts the answer.
        return (shared, rest) if rest else (shared[:-1], shared[-1:])

    def check_length(self, tokens: int, qualifier: str = "") -> None:
        if tokens > self.context:
            raise CaseError(
                f"the case and its answer take {qualifier}{tokens:,} tokens, but {self.name} reads "
                f"at most {self.context:,}: shorten the text or use a model with a longer context"
            )

    def refuse_oversized(self, text: str) -> None:
        """Refuse a text that is far past the context, without reading all of it."""
        tokens = 0
        for end in range(self.context, len(text), self.context):
            tokens += len(self.vocabulary.encode(text[end - self.context : end]))
            if tokens > 2 * self.context:
                self.check_length(tokens, "over ")

    @cached_property
    def _text_opening(self) -> list[int]:
        bos = self.tokenizer.bos_token_id
        return [bos] if bos is not None and self.tokenizer.encode("a")[0] == bos else []

    @cached_property
    def _chat_frame(self) -> tuple[list[int], list[int]] | None:
        """The tokens before and after the user's words; None for a base model."""
        if not getattr(self.tokenizer, "chat_template", None):
            # Baichuan2 has no template, and names its turn markers in its generation settings.
            settings = getattr(self.network, "generation_config", None)
            user = _as_list(settings, "user_token_id")
            return (user, _as_list(settings, "assistant_token_id")) if user else None
        rendered = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": _SLOT}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            date_string=_TEMPLATE_DATE,
        )
        before, _, after = rendered.partition(_SLOT)
        if after.rfind("<think>") > after.rfind("</think>"):
            after = after.rstrip() + "\n\n</think>\n\n"
        before, after = (
            self.tokenizer.encode(s, add_special_tokens=False) for s in (before, after)
        )
        return before, after


def _checksum(weight: torch.Tensor) -> list[int]:
    """A sum and a sample of the bits. Unlike floats, integers add up alike on any device."""
    kind = getattr(torch, f"int{8 * weight.element_size()}")
    bits = weight.detach().flatten().view(kind)
    return [int(bits.sum(dtype=kind)), *bits[:: max(len(bits) // 16, 1)].tolist()]


def _as_list(settings: object, name: str) -> list[int]:
    value = getattr(settings, name, None)
    return [] if value is None else [value] if isinstance(value, int) else list(value)
