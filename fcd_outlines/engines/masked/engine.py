"""A masked model of Transformers that has a token for each Chinese character."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import torch

from fcd_outlines.cache import digest
from fcd_outlines.engines.engine import Engine, Frame
from fcd_outlines.engines.masked.cloze import CHOICES, NEIGHBOURS, Cloze, Filling
from fcd_outlines.engines.transformers.engine import checksum
from fcd_outlines.engines.transformers.precision import (
    arithmetic_of,
    for_changing_shapes,
    rounded_rows,
)
from fcd_outlines.errors import ModelError
from fcd_outlines.index.vocabulary import Vocabulary

_ROWS_AT_ONCE = {"cpu": 8}
_ROWS_ON_AN_ACCELERATOR = 512
# Few lengths, as a CPU compiles a kernel for each shape.
_LENGTH_STEP = 4
_PROBE = "的人法"


class MaskedEngine(Engine):
    causal = False
    notice = "a masked model only proofreads. Other tasks answer from their priors alone."

    def __init__(self, network: Any, tokenizer: Any, name: str) -> None:
        self.network, self._tokenizer = network.eval(), tokenizer
        self._encode = lru_cache(maxsize=4096)(
            lambda text: tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )
        marks = (tokenizer.mask_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id)
        if None in marks or tokenizer.tokenize(_PROBE) != [*_PROBE]:
            raise ModelError(f"{name} is a masked model with no token for each Chinese character")
        self._mask, self._first, self._last = marks
        vocabulary = Vocabulary([], [self._last])
        super().__init__(name, vocabulary, network.config.max_position_embeddings, Frame([], None))
        self._lock = threading.Lock()

    @cached_property
    def signature(self) -> str:
        return digest([*map(checksum, self.network.parameters())], str(self.network.dtype))

    def forest(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError(
            f"{self.name} is a masked model: it only proofreads, by the weighted method"
        )

    generator = forest

    def fill(self, clozes: Sequence[Cloze]) -> list[Filling]:
        """Clozes that look the same to the model are read once."""
        ids = self._tokenizer.convert_tokens_to_ids
        # By the tokens shown: each cloze's number, a place, its token, and where the middle starts.
        asked: dict[tuple[int, ...], list[tuple[int, int, int, int]]] = defaultdict(list)
        for number, (left, middle, right) in enumerate(clozes):
            before, after = [self._first, *self._encode(left)], [*self._encode(right), self._last]
            seen = [self._mask] * len(middle)
            meant, end = [*before, *ids([*middle]), *after], len(before) + len(middle)
            places = range(max(len(before) - NEIGHBOURS, 1), min(end + NEIGHBOURS, len(meant) - 1))
            asked[(*before, *seen, *after)] += [
                (number, at, meant[at], len(before)) for at in places
            ]
        fillings = [Filling([0.0] * 2 * NEIGHBOURS, [], []) for _ in clozes]
        rows = sorted(asked, key=len)
        step = _ROWS_AT_ONCE.get(self.network.device.type, _ROWS_ON_AN_ACCELERATOR)
        for batch in (rows[first : first + step] for first in range(0, len(rows), step)):
            wanted = [(row, *each) for row, tokens in enumerate(batch) for each in asked[tokens]]
            answers = self._read(batch, [(row, at, token) for row, _, at, token, _ in wanted])
            for (_, number, at, _, start), (own, best, most) in zip(wanted, answers, strict=True):
                filling, size = fillings[number], len(clozes[number].middle)
                if start <= at < start + size:
                    filling.middle.append(own)
                    chars = self._tokenizer.convert_ids_to_tokens(best)
                    filling.best.append([*zip(chars, most, strict=True)])
                else:
                    filling.beside[at - start + NEIGHBOURS - size * (at >= start)] = own
        return fillings

    @torch.inference_mode()
    def _read(
        self, rows: Sequence[Sequence[int]], wanted: Sequence[tuple[int, int, int]]
    ) -> list[tuple[float, list[int], list[float]]]:
        """For each row, place and token: its log-probability, the best tokens, and theirs."""
        if not wanted:
            return []
        network, width = self.network, -(-len(rows[-1]) // _LENGTH_STEP) * _LENGTH_STEP
        tokens = torch.tensor([[*row, *[-1] * (width - len(row))] for row in rows])
        tokens, asked = tokens.to(network.device), torch.tensor(wanted, device=network.device)
        places, place_of = (asked[:, 0] * width + asked[:, 1]).unique(return_inverse=True)
        spare = rounded_rows(len(places), network.device, arithmetic_of(network)) - len(places)
        places = torch.nn.functional.pad(places, (0, spare))
        # The output layer is a fifth of the work, and few places need it.
        with (
            self._lock,
            for_changing_shapes(network.device),
            network.get_output_embeddings().register_forward_pre_hook(
                lambda _, inputs: inputs[0].flatten(0, 1)[places]
            ),
        ):
            logits = network(input_ids=tokens.clamp(0), attention_mask=tokens >= 0).logits
        log_probs = logits.float().log_softmax(-1).nan_to_num(0.0)
        most, best = log_probs.topk(CHOICES)
        columns = log_probs[place_of, asked[:, 2]], best[place_of], most[place_of]
        return [*zip(*(column.tolist() for column in columns), strict=True)]
