"""A model's output layer, for as few tokens and nodes as are asked about."""

from dataclasses import dataclass
from typing import Any

import torch

from fcd_outlines.engines.transformers.precision import product


@dataclass(frozen=True)
class Head:
    """Turns nodes' outputs into float32 logits. With no `weight`, the outputs are the logits."""

    weight: torch.Tensor | None = None
    bias: torch.Tensor | None = None
    scale: float = 1.0
    cap: float | None = None
    #: With no `weight`: the tokens that it is cut to.
    ids: torch.Tensor | None = None

    @classmethod
    def of(cls, network: Any) -> "Head":
        layer, config = network.get_output_embeddings(), network.config.get_text_config()
        # A quantised layer has no rows to pick, nor has one that is offloaded.
        plain = isinstance(layer, torch.nn.Linear) and type(layer.weight) is torch.nn.Parameter
        if not plain or not layer.weight.is_floating_point():
            return cls()
        if layer.weight.is_meta and hasattr(layer, "_hf_hook"):
            return cls()
        scale = (getattr(config, "logit_scale", None) or 1) / getattr(config, "logits_scaling", 1)
        return cls(
            layer.weight, layer.bias, scale, getattr(config, "final_logit_softcapping", None)
        )

    def cut_to(self, ids: torch.Tensor) -> "Head":
        if self.weight is None:
            return Head(ids=ids)
        bias = None if self.bias is None else self.bias[ids]
        return Head(self.weight[ids], bias, self.scale, self.cap)

    def logits(self, outputs: torch.Tensor) -> torch.Tensor:
        if self.weight is None:
            return (outputs if self.ids is None else outputs[:, self.ids]).float()
        return self._finished(product(outputs, self.weight).float(), self.bias)

    def token_logits(
        self, outputs: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor
    ) -> torch.Tensor:
        """`logits(outputs)[rows, tokens]`, from those rows of the layer alone."""
        if self.weight is None:
            return outputs[rows, tokens].float()
        logits = (outputs[rows].float() * self.weight[tokens].float()).sum(-1)
        return self._finished(logits, None if self.bias is None else self.bias[tokens])

    def _finished(self, logits: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        if bias is not None:
            logits += bias
        if self.scale != 1:
            logits *= self.scale
        return logits.div_(self.cap).tanh_().mul_(self.cap) if self.cap else logits


def log_sum_exp(logits: torch.Tensor) -> torch.Tensor:
    """It overwrites the logits, as `logsumexp` would make a second tensor of their size."""
    largest = logits.amax(-1, keepdim=True)
    return logits.sub_(largest).exp_().sum(-1).log_() + largest[:, 0]
