"""Unconstrained generation by Transformers: the baseline that answers are compared with."""

from collections.abc import Sequence

import torch
from transformers import GenerationConfig

from fcd_outlines.decoding.model import LanguageModel


def generate_lines(
    model: LanguageModel, prompts: Sequence[Sequence[int]], most_tokens: int
) -> list[str]:
    """A base model would go on with further examples, so its answer ends with its first line."""
    vocabulary, width = model.vocabulary, max(map(len, prompts))
    stops = list(vocabulary.stop_ids)
    padded = [[stops[0]] * (width - len(prompt)) + list(prompt) for prompt in prompts]
    present = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]

    def texts(sequences: torch.Tensor) -> list[str]:
        rows = sequences[:, width:].tolist()
        known = [[token for token in row if token < len(vocabulary)] for row in rows]
        return [vocabulary.decode(row).decode(errors="replace").lstrip() for row in known]

    def line_has_ended(sequences: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
        ended = ["\n" in text and not model.is_chat for text in texts(sequences)]
        return torch.tensor(ended, device=sequences.device)

    settings = GenerationConfig(
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        no_repeat_ngram_size=0,
        max_new_tokens=most_tokens,
        eos_token_id=stops,
        pad_token_id=stops[0],
    )
    sequences = model.network.generate(
        torch.tensor(padded, device=model.device),
        attention_mask=torch.tensor(present, device=model.device),
        generation_config=settings,
        stopping_criteria=[line_has_ended],
    )
    return [(text if model.is_chat else text.split("\n")[0]).strip() for text in texts(sequences)]
