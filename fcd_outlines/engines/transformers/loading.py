"""Loading a Transformers model: from disk where it is there, on the best device."""

import contextlib
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch

from fcd_outlines.engines.engine import Engine
from fcd_outlines.engines.hub import ways_to_download
from fcd_outlines.engines.masked.engine import MaskedEngine
from fcd_outlines.engines.transformers.baichuan import (
    baichuan_network,
    baichuan_tokenizer,
    is_baichuan,
)
from fcd_outlines.engines.transformers.engine import TransformersEngine
from fcd_outlines.engines.transformers.int8 import to_int8
from fcd_outlines.engines.transformers.precision import arithmetic_for
from fcd_outlines.errors import ModelError

_DTYPES = ("float32", "bfloat16", "float16", "int8")
# A smaller model fits any laptop as it is, and suffers more from rounding.
_FEWEST_WEIGHTS_FOR_INT8 = 10**9


def load_transformers(
    name: str | os.PathLike[str],
    *,
    device: str | None = None,
    dtype: str | None = None,
    trust_remote_code: bool = False,
) -> Engine:
    """`name` is a folder, or a model of the Hugging Face Hub that is downloaded once."""
    place = _usable_device(_best_device() if device in (None, "auto") else str(device))
    if dtype not in (None, *_DTYPES):
        raise ModelError(f"the dtype is float32, bfloat16, float16 or int8, not {dtype!r}")
    spread = device == "auto" and place.type == "cuda"
    if spread and dtype == "int8":
        raise ModelError("int8 weights go on one device: name it, or leave the dtype out")
    try:
        network, tokenizer = _find(
            name,
            device="auto" if spread else place,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
        )
    except Exception as error:  # The hub, the file system and torch each have their own.
        raise ModelError(_why_not_loaded(str(name), error)) from error
    if spread and {"cpu", "disk"} & set(getattr(network, "hf_device_map", {}).values()):
        logging.getLogger(__name__).warning(
            "%s does not fit the GPUs. A part of it is fetched for each pass, which is slow.", name
        )
    engine = MaskedEngine if _is_masked(network.config.to_dict()) else TransformersEngine
    return engine(network, tokenizer, str(name))


def _is_masked(settings: dict[str, Any]) -> bool:
    return any(name.endswith("ForMaskedLM") for name in settings.get("architectures") or ())


def _find(name: str | os.PathLike[str], **options: Any) -> tuple[Any, Any]:
    if (folder := Path(name).expanduser()).is_dir():
        return _read(str(folder), **options)
    if not isinstance(name, str) or folder.is_absolute() or name.startswith("."):
        raise OSError("there is no such folder")
    # By its folder, as the hub's client goes to the network even with `local_files_only`.
    if downloaded := _downloaded(name):
        with contextlib.suppress(OSError, ValueError):  # The download was not finished.
            return _read(str(downloaded), **options)
    return _read(name, **options)


def _downloaded(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent if isinstance(config, str) else None


def _read(source: str, *, trust_remote_code: bool, **options: Any) -> tuple[Any, Any]:
    from huggingface_hub import snapshot_download
    from transformers import (
        AutoModelForCausalLM,
        AutoModelForMaskedLM,
        AutoTokenizer,
        PreTrainedConfig,
    )

    settings, _ = PreTrainedConfig.get_config_dict(source)
    if is_baichuan(settings):
        if not Path(source).is_dir():
            wanted = ["*.json", "*.model", "*.bin", "*.safetensors"]
            source = snapshot_download(source, allow_patterns=wanted)
        network = _network(partial(baichuan_network, Path(source), settings), source, **options)
        return network, baichuan_tokenizer(Path(source))
    family = AutoModelForMaskedLM if _is_masked(settings) else AutoModelForCausalLM
    load = partial(family.from_pretrained, source, trust_remote_code=trust_remote_code)
    if _is_masked(settings) and options["dtype"] is None:
        # It is small, and stored in float32 though half of that is enough.
        place = torch.device("cuda") if options["device"] == "auto" else options["device"]
        options["dtype"] = arithmetic_for(place)
    network = _network(load, source, **options)
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=trust_remote_code)
    # Transformers makes up what it does not find.
    if not tokenizer.encode("a", add_special_tokens=False):
        raise OSError("its tokenizer's files are missing")
    return network, tokenizer


def _network(
    load: Callable[..., Any], source: str, device: torch.device | Literal["auto"], dtype: str | None
) -> Any:
    def whole(device: object, dtype: object) -> Any:
        # On a GPU, Transformers would fetch kernels from the hub and run them, unasked.
        network, report = load(
            device_map=device, dtype=dtype, output_loading_info=True, use_kernels=False
        )
        if missing := report["missing_keys"]:
            raise OSError(f"its files lack the weights {min(missing)}")
        return network

    place = torch.device("cuda") if device == "auto" else device
    arithmetic = arithmetic_for(place)
    if dtype != "int8" and (dtype or place.type != "cpu"):
        return whole(device, dtype or arithmetic)
    # Mapped as they are stored, the weights take no memory until their precision is chosen.
    network = whole("cpu", "auto")
    if getattr(network, "is_quantized", False):
        if dtype:
            raise ValueError("it is quantised already, so leave the dtype out")
    elif dtype or network.num_parameters() >= _FEWEST_WEIGHTS_FOR_INT8:
        folder = Path(source) if Path(source).is_dir() else _downloaded(source)
        to_int8(network, sorted(folder.glob("*.safetensors")) if folder else [], arithmetic)
        return network.to(place)
    elif network.dtype not in (arithmetic, torch.float32):
        return whole(device, torch.float32)
    return network


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _usable_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"there is no device {name!r} here; try cpu") from error


def _why_not_loaded(source: str, error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return (
            f"{source} needs its own Python code to run. If you trust it, pass "
            "--trust-remote-code (trust_remote_code=True in Python)"
        )
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
    return (
        f"cannot load the model {source}: {cause.rstrip('.')}. Give a model's name on "
        "huggingface.co or its folder, with --model or FCD_MODEL"
    ) + ("" if Path(source).expanduser().exists() else ways_to_download(source))
