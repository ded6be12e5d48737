"""Which masked model, if any, is asked beside a causal one."""

import os
from functools import lru_cache
from typing import Any, cast

from fcd_outlines.engines.engine import Engine
from fcd_outlines.engines.masked.cloze import Filler
from fcd_outlines.errors import ModelError

DEFAULT_MASKED = "google-bert/bert-base-chinese"
AUTO = "auto"
VARIABLE = "FCD_MASKED"
_SECONDS_TO_ANSWER = 5


def choose_masked(engine: Engine, wanted: Any) -> Filler | None:
    """`wanted` is an engine, a name, a folder, None or `AUTO`, which downloads nothing."""
    if not engine.causal:
        return cast(Filler, engine)
    if wanted == AUTO:
        wanted = os.environ.get(VARIABLE) or AUTO
    if wanted == AUTO:
        wanted = DEFAULT_MASKED if is_downloaded() else None
    if wanted in (None, "none"):
        return None
    place = engine.device, "int8" if engine.saves_memory else None
    masked = wanted if isinstance(wanted, Engine) else _load(os.fspath(wanted), *place)
    if masked.causal:
        raise ModelError(f"{masked.name} is not a masked model, as {DEFAULT_MASKED} is")
    return cast(Filler, masked)


def is_downloaded() -> bool:
    from huggingface_hub import try_to_load_from_cache

    needed = ("config.json", "model.safetensors", "vocab.txt")
    return all(isinstance(try_to_load_from_cache(DEFAULT_MASKED, name), str) for name in needed)


def is_within_reach() -> bool:
    """One short request: a download would keep a closed network waiting through its retries."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(DEFAULT_MASKED, "config.json"), timeout=_SECONDS_TO_ANSWER)
    except Exception:  # The hub's client has many ways to say no.
        return False
    return True


@lru_cache(maxsize=1)
def _load(name: str, device: str, dtype: str | None) -> Engine:
    from fcd_outlines.engines.transformers.loading import load_transformers

    return load_transformers(name, device=device, dtype=dtype)
