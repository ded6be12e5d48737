"""Arrays that are slow to build, kept on disk under a digest of what they were built from."""

import contextlib
import hashlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

Arrays = dict[str, np.ndarray]

ENTRIES_PER_KIND = 24


def cache_folder() -> Path:
    return Path(os.environ.get("FCD_CACHE") or platformdirs.user_cache_dir("fcd-outlines"))


def digest(*parts: object) -> str:
    """A short name for content. Parts are bytes, strings or anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        if not isinstance(part, bytes):
            text = part if isinstance(part, str) else json.dumps(part, sort_keys=True)
            part = text.encode("utf-8", "surrogatepass")
        total.update(b"%d:" % len(part))
        total.update(part)
    return total.hexdigest()[:32]


def cached(kind: str, key: str, build: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `key`, built first if they are missing or damaged.

    `key` is a `digest` of all that `build` reads, and of a version that changes with its code.
    """
    if (arrays := stored(kind, key)) is not None:
        return arrays
    arrays = build()
    # A read-only or full disk costs time on the next run, not the answer on this one.
    with contextlib.suppress(OSError):
        _store(_path(kind, key), arrays)
    return arrays


def stored(kind: str, key: str) -> Arrays | None:
    # Damage takes many forms, in zip and in NumPy, and the answer to each is to build again.
    with contextlib.suppress(Exception), zipfile.ZipFile(_path(kind, key)) as file:
        # Reading a member whole checks its CRC before NumPy believes its header.
        return {
            name.removesuffix(".npy"): np.load(io.BytesIO(file.read(name)), allow_pickle=False)
            for name in file.namelist()
        }
    return None


def _path(kind: str, key: str) -> Path:
    return cache_folder() / kind / f"{key}.npz"


def _store(path: Path, arrays: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        staged = Path(scratch, path.name)
        np.savez(staged, allow_pickle=False, **arrays)
        staged.replace(path)
    for old in sorted(path.parent.glob("*.npz"), key=os.path.getmtime)[:-ENTRIES_PER_KIND]:
        old.unlink()


def to_array(value: object) -> np.ndarray:
    """Pack what JSON can hold, so that it can be cached beside arrays."""
    text = json.dumps(value, ensure_ascii=False)
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), dtype=np.uint8)


def from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def to_gaps(rising: np.ndarray) -> np.ndarray:
    """With each byte of the gaps in a row of its own, the high ones compress to nothing."""
    return np.diff(rising, prepend=0).astype("<u4").view(np.uint8).reshape(-1, 4).T.copy()


def from_gaps(gaps: np.ndarray) -> np.ndarray:
    return gaps.T.copy().view("<u4").cumsum(dtype=np.uint32)
