"""Simplified and traditional characters, as the national encodings tell them apart."""

from functools import lru_cache

HAN = "[\u3400-\u9fff\U00020000-\U000323af]"
"""A Chinese character, as a regular expression."""
HAN_RANGES = ((0x3400, 0x9FFF), (0x20000, 0x323AF))


def is_han(char: str) -> bool:
    return "\u3400" <= char <= "\u9fff" or "\U00020000" <= char <= "\U000323af"


@lru_cache(maxsize=1 << 15)
def in_simplified(char: str) -> bool:
    return bool(char.encode("gb2312", "ignore"))


@lru_cache(maxsize=1 << 15)
def in_traditional(char: str) -> bool:
    """Among Big5's 5,401 characters of everyday use."""
    return b"\xa4\x40" <= char.encode("big5", "ignore") <= b"\xc6\x7e"


def is_only_traditional(char: str) -> bool:
    return in_traditional(char) and not in_simplified(char)


def is_traditional(text: str) -> bool:
    return sum(map(_lean, set(text))) > 0


@lru_cache(maxsize=1 << 15)
def _lean(char: str) -> int:
    """1 for a character of the traditional script only, and -1 for one of the simplified only."""
    only_simplified = in_simplified(char) and not char.encode("big5", "ignore")
    return is_han(char) * (is_only_traditional(char) - only_simplified)
