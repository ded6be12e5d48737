"""A batch of cases as token trees, and the model's probabilities along them."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from fcd_outlines.engines.transformers.head import log_sum_exp
from fcd_outlines.engines.transformers.scorer import Scorer
from fcd_outlines.search.scoring import Offers, TreeNode
from fcd_outlines.search.tree import Tree

_LOGITS_AT_ONCE = {"cpu": 1 << 22}
_ACCELERATED_LOGITS_AT_ONCE = 1 << 26


class TorchForest:
    """A `LogitsForest`."""

    @torch.inference_mode()
    def __init__(
        self,
        scorer: Scorer,
        check_length: Callable[[int], None],
        shared: Sequence[int],
        prompts: Sequence[Sequence[int]],
        alphabet: str | None = None,
    ) -> None:
        self._scorer, self._device, self._scope = scorer, scorer.device, scorer.scope(alphabet)
        self._check_length = check_length
        self.trees = [Tree([*shared, *prompt]) for prompt in prompts]
        self._numbers = {tree: number for number, tree in enumerate(self.trees)}
        self._memory = scorer.reader.start(shared, self.trees)
        #: By tree and node, its row in the arrays below, of which `_filled` are in use.
        self._rows = np.zeros((len(prompts), 0), dtype=np.int64)
        self._filled = 0
        self._outputs = torch.empty(0)
        self._normalisers = np.zeros(0, dtype=np.float32)
        self._normalised = np.zeros(0, dtype=bool)

    @torch.inference_mode()
    def logits(self, places: Sequence[TreeNode]) -> torch.Tensor:
        (rows,) = self._on_device(self._read(places))
        return self._scorer.head.logits(self._outputs[rows])

    @torch.inference_mode()
    def log_probs(self, places: Sequence[TreeNode], tokens: Sequence[int]) -> list[float]:
        if not places:
            return []
        rows, ids = self._read(places), np.asarray(tokens)
        new = np.unique(rows[~self._normalised[rows]])
        *asked, new_rows = self._on_device(rows, ids, new)
        parts = [self._scorer.head.token_logits(self._outputs, *asked)]
        parts += [log_sum_exp(logits) for logits in self._scope_logits(new_rows)]
        chosen, self._normalisers[new] = np.split(torch.cat(parts).cpu().numpy(), [len(rows)])
        self._normalised[new] = True
        normalisers = self._normalisers[rows]
        with np.errstate(invalid="ignore"):
            outside = self._scope.columns[ids] < 0
            return (
                chosen - np.where(outside, np.logaddexp(normalisers, chosen), normalisers)
            ).tolist()

    @torch.inference_mode()
    def best_offers(
        self, places: Sequence[TreeNode], offers: Sequence[Offers], count: int
    ) -> list[list[tuple[int, float]]]:
        if not places:
            return []
        tokens, bonuses = zip(*offers, strict=True)
        sizes = np.array([*map(len, tokens)])
        offered = np.arange(sizes.max()) < sizes[:, None]
        columns, extras = (
            np.zeros(offered.shape, np.int64),
            np.full(offered.shape, -np.inf, np.float32),
        )
        found = self._scope.columns[np.concatenate(tokens).astype(np.int64, copy=False)]
        columns[offered] = found.clip(0)
        extras[offered] = np.where(found < 0, -np.inf, np.concatenate(bonuses))
        rows, index = self._on_device(self._read(places), columns)
        chunks = zip(self._scope_logits(rows), index.split(self._rows_at_once), strict=True)
        log_probs = [logits.gather(1, at) - log_sum_exp(logits)[:, None] for logits, at in chunks]
        sums = torch.cat(log_probs) + torch.as_tensor(extras, device=self._device)
        sums, best = sums.topk(min(count, sums.shape[1]))
        # A float32 holds any index exactly, so both come back in one transfer.
        totals, indexes = torch.stack([sums, best.float()]).cpu().numpy()
        real = totals > -math.inf
        pairs = [*zip(indexes[real].astype(int).tolist(), totals[real].tolist(), strict=True)]
        ends = real.sum(1).cumsum().tolist()
        return [pairs[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def _rows_at_once(self) -> int:
        logits = _LOGITS_AT_ONCE.get(self._device.type, _ACCELERATED_LOGITS_AT_ONCE)
        return max(logits // self._scope.size // 64, 1) * 64

    def _scope_logits(self, rows: torch.Tensor) -> Iterator[torch.Tensor]:
        for chunk in rows.split(self._rows_at_once) if len(rows) else ():
            yield self._scope.head.logits(self._outputs[chunk])

    def _read(self, places: Sequence[TreeNode]) -> np.ndarray:
        """Read all that is new, and give the places' rows."""
        # A detour may be longer than the draft, which is all that was measured beforehand.
        self._check_length(max(max(tree.depths) for tree in self.trees) + 1)
        if (missing := max(len(tree.tokens) for tree in self.trees) - self._rows.shape[1]) > 0:
            self._rows = np.pad(self._rows, [(0, 0), (0, missing + self._rows.shape[1])])
        for numbers, nodes, outputs in self._scorer.reader.read(self.trees, self._memory):
            start, stop = self._filled, self._filled + len(nodes)
            if stop > len(self._outputs):
                self._make_room(2 * stop, outputs)
            if nodes:
                self._outputs[start:stop], self._filled = outputs, stop
                self._rows[numbers, nodes] = np.arange(start, stop)
        trees, asked = zip(*places, strict=True)
        return self._rows[[*map(self._numbers.__getitem__, trees)], list(asked)]

    def _make_room(self, rows: int, like: torch.Tensor) -> None:
        old, more = self._outputs, (0, rows - len(self._outputs))
        self._outputs = like.new_empty(rows, like.shape[1], device=self._device)
        if self._filled:
            self._outputs[: self._filled] = old[: self._filled]
        self._normalisers = np.pad(self._normalisers, more)
        self._normalised = np.pad(self._normalised, more)

    def _on_device(self, *arrays: np.ndarray) -> list[torch.Tensor]:
        """Arrays of integers, in one transfer."""
        joined = torch.as_tensor(np.concatenate(arrays, axis=None), device=self._device)
        parts = joined.split([array.size for array in arrays])
        return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]
