"""Characters that a token holds only the first bytes of."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache

from fcd_outlines.automata.protocol import AllBut, Chars

# Overlong forms, surrogates and the end of Unicode leave these first bytes fewer characters.
_SHORT_RANGES = {b"\xe0": 1 << 11, b"\xed": 1 << 11, b"\xf0": 3 << 16, b"\xf4": 1 << 16}


def split_unfinished(data: bytes) -> tuple[str, bytes]:
    """Whole characters, and the start of one more. Raises UnicodeDecodeError on other bytes."""
    try:
        return data.decode(), b""
    except UnicodeDecodeError as error:
        if error.reason != "unexpected end of data":
            raise
        return data[: error.start].decode(), data[error.start :]


def starts_among(starts: Collection[bytes], chars: Chars) -> list[bytes]:
    """Those of `starts` that are the first bytes of one of `chars`."""
    if not isinstance(chars, AllBut):
        return [start for start in _starts(chars) if start in starts]
    excluded = _starts(chars.excluded)
    return [start for start in starts if excluded[start] < _characters_with(start)]


@lru_cache(maxsize=1 << 12)
def _starts(chars: frozenset[str]) -> Counter[bytes]:
    encoded = [char.encode(errors="ignore") for char in chars]
    return Counter([data[:cut] for data in encoded for cut in range(1, len(data))])


def _characters_with(start: bytes) -> int:
    width = 2 + (start[0] >= 0xE0) + (start[0] >= 0xF0)
    return _SHORT_RANGES.get(start) or 1 << 6 * (width - len(start))
