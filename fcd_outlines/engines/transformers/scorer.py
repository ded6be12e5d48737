"""What a model needs in order to score trees, built once and shared by all its cases."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from fcd_outlines.engines.transformers.architectures import output_device, reader_for
from fcd_outlines.engines.transformers.head import Head
from fcd_outlines.index.vocabulary import Vocabulary


class Scope(NamedTuple):
    """The tokens among which probabilities are normalised."""

    head: Head
    size: int
    #: Each token's place among them, or -1.
    columns: np.ndarray


class Scorer:
    def __init__(
        self,
        network: Any,
        name: str,
        vocabulary: Vocabulary,
        alphabet_tokens: Callable[[str], np.ndarray],
    ) -> None:
        self._vocabulary, self._alphabet_tokens = vocabulary, alphabet_tokens
        self.reader, self.head = reader_for(network, name)
        self.device = output_device(network, self.head)
        self.scope = lru_cache(maxsize=4)(self._scope)

    def _scope(self, alphabet: str | None) -> Scope:
        vocabulary = self._vocabulary
        if alphabet is None:
            return Scope(self.head, len(vocabulary), np.arange(len(vocabulary)))

        ids = self._alphabet_tokens(alphabet)
        columns = np.full(len(vocabulary), -1)
        columns[ids] = np.arange(len(ids))
        return Scope(self.head.cut_to(torch.as_tensor(ids, device=self.device)), len(ids), columns)
