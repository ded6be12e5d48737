"""Matrix products, in which a CPU spends most of its time."""

import os

import torch

# torch's x86 builds give float32 products to MKL, though their oneDNN can be twice as fast on AMD.
_ON_X86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()

# oneDNN and torch each keep the code for 1,024 shapes, in 700 MB, and every pass has new shapes.
for _setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_setting, "64")


def linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """As `torch.nn.functional.linear`, in the same precision."""
    # A subclass of tensor, such as a quantised weight, has products of its own.
    plain = type(weight) in (torch.Tensor, torch.nn.Parameter)
    if _ON_X86 and plain and weight.is_cpu and inputs.dtype == weight.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


def speed_up_products(layers: torch.nn.Module) -> None:
    for module in layers.modules():
        if type(module) is torch.nn.Linear:
            module.__class__ = _Linear


class _Linear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight, self.bias)
