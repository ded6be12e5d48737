"""Clocks that the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

FCD = Path(sys.executable).with_name("fcd")


class Usage(NamedTuple):
    seconds: float
    peak_mb: int


class Timed(NamedTuple):
    result: Any
    seconds: float


def timed(work, *arguments, **options) -> Timed:
    start = time.perf_counter()
    result = work(*arguments, **options)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
        torch.cuda.synchronize()
    return Timed(result, time.perf_counter() - start)


def peak_megabytes(usage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def usage_of(*command) -> Usage:
    """Of a process, from its start to its end."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(messages.decode(errors="replace"))
    return Usage(time.perf_counter() - start, round(peak_megabytes(usage)))


def report(rows: Iterable[dict], path: Path | None = None) -> None:
    """Print each row as it is measured, and keep them all as JSON."""
    kept = []
    for row in rows:
        kept.append({k: round(v, 5) if isinstance(v, float) else v for k, v in row.items()})
        print(json.dumps(kept[-1], ensure_ascii=False), flush=True)
        if path:
            path.write_text(json.dumps(kept, indent=1))
