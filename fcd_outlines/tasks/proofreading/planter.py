"""Slips of the kinds that people make, planted in clean text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from operator import eq
from random import Random
from typing import NamedTuple

import numpy as np

from fcd_outlines.chinese.dictionary import COMMON, dictionary
from fcd_outlines.chinese.pairs import pairs
from fcd_outlines.chinese.script import in_simplified, is_han
from fcd_outlines.chinese.sentences import pieces
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.chinese.wording import code_points
from fcd_outlines.tasks.proofreading.slips import SWAPS

# What is frequent is typed in error more often: by one of these powers, as keyboards differ.
_POWERS = (0.1, 0.4, 0.7, 1.0)
_RAREST_WORD = 2e-7
# Slips stand this far apart, so that each can be mended by itself.
_APART = 3
_MOST_TRIES = 30
_SHORTEST, _LONGEST = 20, 64


class Slip(NamedTuple):
    """`text[start:end]` of the spoilt text should read `after`."""

    start: int
    end: int
    after: str
    kind: str

    def mended(self, text: str) -> str:
        return text[: self.start] + self.after + text[self.end :]


def usable_sentences(documents: Iterable[str]) -> list[str]:
    """Each once: sentences, or their clauses, with enough Chinese to plant a slip in."""
    found = (text[start:end] for text in documents for start, end in pieces(text, _LONGEST))
    return [each for each in dict.fromkeys(found) if sum(map(is_han, each)) >= _SHORTEST]


Spoilt = tuple[int, str | None]
"""How many characters from a place on are replaced, and by what; None if nothing suits there."""


class Planter:
    """`known` counts real slips, as the mistyped character and then the one that was meant."""

    def __init__(self, known: Mapping[str, float]) -> None:
        self._known: dict[str, dict[str, float]] = defaultdict(dict)
        for (wrong, right), count in ((tuple(slip), count) for slip, count in known.items()):
            self._known[right][wrong] = count
        self._any = _frequencies(characters().common)
        # Each way to slip, with the kind that it is reported as and its share in percent.
        self._ways: list[tuple[Callable[[str, Random], Spoilt], str, int]] = [
            (self._same_sound, "sound", 25),
            (self._near_sound, "sound", 6),
            (self._other_word, "sound", 11),
            (self._wholly_other_word, "sound", 11),
            (self._like_shape, "shape", 8),
            (self._known_slip, "substitution", 5),
            (self._unrelated, "substitution", 4),
            (self._dropped, "missing", 13),
            (self._stray, "surplus", 5),
            (self._completed, "surplus", 4),
            (self._doubled, "surplus", 3),
            (self._swapped, "order", 5),
        ]

    def plant(self, text: str, count: int, random: Random) -> tuple[str, list[Slip]]:
        """The text with up to `count` slips, and where they are."""
        chosen: list[tuple[int, int, str, str]] = []
        places = [at for at, char in enumerate(text) if is_han(char)]
        ways = random.choices(self._ways, [share for *_, share in self._ways], k=count)
        for spoil, kind, _ in ways if places else ():
            for at in (random.choice(places) for _ in range(_MOST_TRIES)):
                length, wrong = spoil(text[at : at + 4], random)
                right, end = text[at : at + length], at + length
                fits = wrong not in (None, right) and end < len(text) and all(map(is_han, right))
                if fits and all(at > e + _APART or s > end + _APART for s, e, *_ in chosen):
                    chosen.append((at, end, wrong or "", kind))
                    break
        spoilt, slips, done = "", [], 0
        for start, end, wrong, kind in sorted(chosen):
            spoilt, done = spoilt + text[done:start] + wrong, end
            slips.append(Slip(len(spoilt) - len(wrong), len(spoilt), text[start:end], kind))
        return spoilt + text[done:], slips

    def _same_sound(self, ahead: str, random: Random) -> Spoilt:
        return 1, _draw(_frequencies(characters().same_sound(ahead[0])), random)

    def _near_sound(self, ahead: str, random: Random) -> Spoilt:
        return 1, _draw(_frequencies(characters().near_sound(ahead[0])), random)

    def _other_word(self, ahead: str, random: Random, shared: int = 1) -> Spoilt:
        """A pinyin keyboard offers whole words. These share at most `shared` characters."""
        words = _words_by_sound().get(_sounds(word := ahead[:2]), {})
        others = {w: share for w, share in words.items() if sum(map(eq, w, word)) <= shared}
        return 2, _draw(others, random) if words.get(word, 0) >= _RAREST_WORD else None

    def _wholly_other_word(self, ahead: str, random: Random) -> Spoilt:
        return self._other_word(ahead, random, shared=0)

    def _like_shape(self, ahead: str, random: Random) -> Spoilt:
        alike = _frequencies(characters().like_shape(ahead[0]))
        strokes = characters().likeness(*map(code_points, ("".join(alike), ahead[0] * len(alike))))
        weights = strokes[:, -1] ** 12 * [*alike.values()]
        return 1, _draw(dict(zip(alike, weights.tolist(), strict=True)), random)

    def _known_slip(self, ahead: str, random: Random) -> Spoilt:
        return 1, _draw(self._known.get(ahead[0], {}), random)

    def _unrelated(self, ahead: str, random: Random) -> Spoilt:
        return 1, _draw(self._any, random)

    def _dropped(self, ahead: str, random: Random) -> Spoilt:
        return 1, ""

    def _stray(self, ahead: str, random: Random) -> Spoilt:
        return 0, _draw(self._any, random)

    def _completed(self, ahead: str, random: Random) -> Spoilt:
        """A keyboard's guess makes a word of a single character."""
        following = _draw(_frequencies(dictionary().after(ahead[0], COMMON)), random)
        return 1, following and ahead[0] + following

    def _doubled(self, ahead: str, random: Random) -> Spoilt:
        length = random.choice((1, 1, 2))
        return length, ahead[:length] * 2

    def _swapped(self, ahead: str, random: Random) -> Spoilt:
        first, second = random.choice([SWAPS[0], SWAPS[0], *SWAPS])
        return first + second, ahead[first : first + second] + ahead[:first]


def _frequencies(chars: Iterable[str]) -> dict[str, float]:
    usable = "".join(sorted(filter(in_simplified, chars)))
    return dict(zip(usable, np.exp(pairs().log_shares(code_points(usable))).tolist(), strict=True))


def _draw(frequencies: Mapping[str, float], random: Random) -> str | None:
    if not frequencies:
        return None
    power = random.choice(_POWERS)
    return random.choices([*frequencies], [each**power for each in frequencies.values()])[0]


def _sounds(word: str) -> tuple[str, ...]:
    return tuple(map(characters().sound, word))


@cache
def _words_by_sound() -> dict[tuple[str, ...], dict[str, float]]:
    from wordfreq import get_frequency_dict

    words: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for word, frequency in get_frequency_dict("zh").items():
        if len(word) == 2 and characters().common.issuperset(word):
            words[_sounds(word)][word] = frequency
    return words
