"""Masking a whole batch of logits in one operation, where they are."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import torch

from fcd_outlines.index.fans import Fan
from fcd_outlines.index.protocol import Allowed, Wide

UNWRITABLE = "the model's tokenizer cannot write a character of the answer"

# Far from any real logit, and finite in every dtype.
_FAR = 3e4
_ON_DEVICES = WeakKeyDictionary[Fan, dict[torch.device, torch.Tensor]]()


def mask_logits(
    logits: torch.Tensor,
    allowed: Sequence[Allowed],
    weights: Sequence[float] = (),
    wide: Sequence[Wide] = (),
) -> torch.Tensor:
    """Minus infinity for all but the allowed tokens of each row, which stay finite unless NaN.

    Those are multiplied by their row's weight, if any are given, and lose their costs.
    Few tokens are ever allowed, so they are copied out by index: no mask over the vocabulary is
    built, and only their ids travel to the device. Those of a row's `wide` fans stay there.
    """
    sizes, starts = [*map(len, allowed)], np.arange(len(allowed)) * logits.shape[1]
    flat = np.fromiter(chain.from_iterable(allowed), np.int64, sum(sizes)) + starts.repeat(sizes)
    index = torch.from_numpy(flat).to(logits.device)
    kept = logits.reshape(-1)[index].clamp_(-_FAR, _FAR)
    if any(weight != 1 for weight in weights):
        kept *= kept.new_tensor(np.repeat(weights, sizes))
    if any(isinstance(ids, Mapping) for ids in allowed):
        costs = [
            cost
            for ids in allowed
            for cost in (ids.values() if isinstance(ids, Mapping) else [0.0] * len(ids))
        ]
        kept -= torch.tensor(costs, dtype=kept.dtype, device=kept.device)
    masked = logits.new_full((logits.numel(),), -math.inf)
    masked.index_put_((index,), kept)
    if any(wide):
        index, kept = _keep_fans(logits, wide, weights or [1.0] * len(wide))
        masked.scatter_reduce_(0, index, kept, "amax")  # A token costs its cheapest way.
    return masked.view(logits.shape)


def _keep_fans(
    logits: torch.Tensor, wide: Sequence[Wide], weights: Sequence[float]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Where their tokens stand among all the logits, and what is kept of each."""
    device, fans = logits.device, [fan for own in wide for fan, _ in own]
    facts = [
        (len(fan.ids), row, weights[row], cost) for row, own in enumerate(wide) for fan, cost in own
    ]
    # A float32 holds any size and row exactly, so all go in one transfer.
    table = torch.as_tensor(np.array(facts, np.float32), device=device)
    ids = torch.cat([_ids_on(device, fan) for fan in fans])
    _, rows, weight, cost = table.repeat_interleave(table[:, 0].long(), 0, output_size=len(ids)).T
    index = rows.long() * logits.shape[1] + ids
    kept = logits.reshape(-1)[index].clamp_(-_FAR, _FAR) * weight - cost
    return index, kept.to(logits.dtype)


def _ids_on(device: torch.device, fan: Fan) -> torch.Tensor:
    copies = _ON_DEVICES.setdefault(fan, {})
    if device not in copies:
        copies[device] = torch.as_tensor(fan.id_array, device=device)
    return copies[device]
