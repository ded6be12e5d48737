"""Which precision suits a processor, and products with weights that are stored narrower."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, pad

# Few enough to stay in the processor's cache between being widened and being used.
_WEIGHTS_AT_ONCE = 1 << 20
# MKL copies its second operand first. For so few rows, a copy of the weight is most of the work.
_FEW_ROWS = 64


def arithmetic_for(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; never float16, in which some models overflow."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported()
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        # Without these instructions, bfloat16 takes three times as long as float32.
        in_use = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
        offered: Any = getattr(torch.cpu, "get_capabilities", dict)()  # Missing in older versions.
        native = in_use and offered.get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def arithmetic_of(network: Any) -> torch.dtype:
    """Not its `dtype`, which is that of the embeddings: they may be stored narrower."""
    weights = (each for each in network.parameters() if each.is_floating_point())
    return next((each.dtype for each in weights if each.ndim == 1), network.dtype)


def rounded_rows(rows: int, device: torch.device, dtype: torch.dtype) -> int:
    """On a CPU, oneDNN compiles and keeps a half-precision kernel for each shape that it meets."""
    if device.type != "cpu" or dtype == torch.float32:
        return rows
    step = 8 if rows <= 64 else 16 if rows <= 128 else 32 if rows <= 512 else 64
    return -(-rows // step) * step


def for_changing_shapes(device: torch.device) -> AbstractContextManager[object]:
    """On a GPU, torch prefers cuDNN's attention, which is planned anew for each shape."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others) if device.type == "cuda" else nullcontext()


def product(inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """`inputs @ weight.T` in the inputs' precision, with no whole wider copy of the weight."""
    rows = inputs.flatten(0, -2)
    count = len(rows)
    if padding := rounded_rows(count, rows.device, rows.dtype) - count:
        rows = pad(rows, (0, 0, 0, padding))
    if weight.dtype == rows.dtype == torch.float32 and weight.is_cpu and count <= _FEW_ROWS:
        result = linear(weight, rows).T.contiguous()
    elif weight.dtype == rows.dtype or not weight.is_cpu:
        result = linear(rows, weight.to(rows.dtype))
    else:
        blocks = weight.split(max(_WEIGHTS_AT_ONCE // weight.shape[1] // 128, 1) * 128)
        result = torch.cat([linear(rows, block.to(rows.dtype)) for block in blocks], 1)
    return result[:count].unflatten(0, inputs.shape[:-1])
