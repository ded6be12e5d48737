"""The fitted arrays that ship in grammars/. The scripts in scripts/ write them."""

import zlib
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from fcd_outlines.cache import Arrays, digest, from_gaps, to_gaps
from fcd_outlines.retrieval.terms import units


def load(name: str) -> Arrays:
    with resources.files("fcd_outlines.grammars").joinpath(name).open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


def signature(arrays: Arrays) -> str:
    return digest(*(arrays[name].tobytes() for name in sorted(arrays)))


def save(path: Path, arrays: dict[str, Any]) -> None:
    np.savez_compressed(path, allow_pickle=False, **arrays)


def packed(name: str, table: np.ndarray) -> Arrays:
    """A table of bytes that are mostly zero, as the others and the gaps between them."""
    places = np.flatnonzero(table)
    return {
        f"{name} shape": np.array(table.shape),
        f"{name} gaps": to_gaps(places),
        f"{name} values": table.ravel()[places],
    }


def unpacked(name: str, arrays: Arrays) -> np.ndarray:
    table = np.zeros(arrays[f"{name} shape"], dtype=np.int8)
    table.ravel()[from_gaps(arrays[f"{name} gaps"])] = arrays[f"{name} values"]
    return table


def in_steps(weights: np.ndarray, step: float) -> np.ndarray:
    return np.clip(np.rint(weights.astype(np.float32) / step), -127, 127).astype(np.int8)


def fingerprint(text: str) -> int:
    """Tells a case that a built-in prior was fitted on, and gives none of its text away."""
    return zlib.crc32(units(text).tobytes())
