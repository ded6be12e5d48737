"""Which characters sound or look alike, from char-similar's tables."""

import re
from collections import defaultdict
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from fcd_outlines.cache import Arrays, cached, digest, from_array, to_array
from fcd_outlines.chinese.script import in_traditional

_VERSION = 6
# Later readings are archaic.
_READINGS = 2
# The tables count in powers of two. This keeps the 4,500 or so characters of ordinary prose.
_COMMON = 10.5
_CODE_BITS = 21
_LIKE_STROKES = 0.7
_LIKE_STROKES_WITH_SHARED_PART = 0.5
# What accents merge: z/zh, c/ch, s/sh, n/l/r, f/h, and -n/-ng.
_BLURS = [(r"^([zcs])h", r"\1"), (r"^[nr]", "l"), (r"^f", "h"), (r"ng$", "n")]


class Characters:
    def __init__(
        self,
        sounds: dict[str, list[str]],
        shapes: dict[str, str],
        twins: dict[str, str],
        strokes: dict[str, str],
        traits: np.ndarray,
    ) -> None:
        """`sounds` lists each character's readings, the usual one first.

        `traits` has a row for each of its characters: numbers that are equal where two agree.
        """
        self._traits, self._rows = traits, np.full(0x110000, -1, np.int32)
        self._rows[[*map(ord, sounds)]] = np.arange(len(sounds))
        self._strokes = np.array([*(strokes.get(char, char) for char in sounds), "?"], object)
        self._like_shapes, self._twin_shapes = _listed(shapes), _listed(twins)
        self._has_twins = np.zeros(len(self._rows), bool)
        self._has_twins[self._twin_shapes >> _CODE_BITS] = True
        self._sounds, self._shapes, self._twins = sounds, shapes, twins
        #: In either script. Only these are ever offered as lookalikes.
        self.common = frozenset(shapes)
        self._by_usual_sound: dict[str, set[str]] = defaultdict(set)
        self._by_any_sound: dict[str, set[str]] = defaultdict(set)
        self._by_blurred_sound: dict[str, set[str]] = defaultdict(set)
        for char in self.common:
            self._by_usual_sound[sounds[char][0]].add(char)
            self._by_blurred_sound[_blur(sounds[char][0])].add(char)
            for sound in sounds[char]:
                self._by_any_sound[sound].add(char)

    def sound(self, char: str) -> str:
        """Its usual reading, as an accent may blur it."""
        return _blur(self._sounds.get(char, [""])[0])

    def likeness(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """For each two code points, a row of measures from 0 to 1. The last is of their strokes."""
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cpdist

        rows = self._rows[firsts], self._rows[seconds]
        one, other = (self._traits[side] for side in rows)
        # Either reading of one, which are the first two traits, may be either of the other.
        any_reading = (one[:, :2, None] == other[:, None, :2]).any((1, 2))
        orders = (self._strokes[side].tolist() for side in rows)
        strokes = cpdist(*orders, scorer=Levenshtein.normalized_similarity)
        listed = _is_listed(self._like_shapes, firsts, seconds)
        return np.column_stack([one == other, any_reading, listed, strokes])

    def have_twins(self, chars: np.ndarray) -> np.ndarray:
        return self._has_twins.take(chars)

    def are_twins(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """`same_strokes`, for code points."""
        return _is_listed(self._twin_shapes, firsts, seconds)

    def same_sound(self, char: str) -> set[str]:
        """Tones are ignored, as pinyin keyboards ignore them."""
        return self._by_usual_sound.get(self._sounds.get(char, [""])[0], set()) - {char}

    def near_sound(self, char: str) -> set[str]:
        """Alike in an accent, or in another reading."""
        sounds = self._sounds.get(char, [""])
        near = self._by_blurred_sound.get(_blur(sounds[0]), set())
        near = near.union(*(self._by_any_sound.get(sound, ()) for sound in sounds))
        return near - self.same_sound(char) - {char}

    def like_shape(self, char: str) -> set[str]:
        return set(self._shapes.get(char, ""))

    def same_strokes(self, char: str) -> set[str]:
        """Like in shape, and written with the same strokes in the same order: 己 and 已."""
        return set(self._twins.get(char, ""))


def _listed(partners: dict[str, str]) -> np.ndarray:
    """Each pair as one number, in order."""
    firsts = np.repeat([*map(ord, partners)], [*map(len, partners.values())])
    return np.sort(firsts << _CODE_BITS | [*map(ord, "".join(partners.values()))])


def _is_listed(listed: np.ndarray, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    wanted = firsts.astype(np.int64) << _CODE_BITS | seconds
    return listed.take(listed.searchsorted(wanted), mode="clip") == wanted


@cache
def characters() -> Characters:
    stored = cached(
        "characters", digest(_VERSION, version("char-similar-z"), version("pypinyin")), _build
    )
    sounds, shapes, twins, strokes = from_array(stored["tables"])
    return Characters(sounds, shapes, twins, strokes, stored["traits"])


def similarity(first: str, second: str) -> float:
    """char-similar's own measure of sound and shape together, from 0 to 1."""
    return 1.0 if first == second else _measure().std_cal_sim(first, second, kind="pinyin")


@cache
def _measure() -> Any:
    from char_similar_z import CharSimilarity

    return CharSimilarity()


@cache
def _blur(sound: str) -> str:
    for pattern, replacement in _BLURS:
        sound = re.sub(pattern, replacement, sound)
    return sound


def _build() -> Arrays:
    from pypinyin import Style, pinyin
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    tables = _measure()
    strokes, radicals = tables.dict_char_order, tables.dict_char_component
    # The tables know one reading of each character, but 行 is typed as both xing and hang.
    sounds = {
        char: [*dict.fromkeys([usual[0], *pinyin(char, Style.NORMAL, True)[0][:_READINGS]])]
        for char, usual in tables.dict_char_pinyin.items()
        if usual and len(char) == 1
    }
    common = [
        char
        for char in sounds
        # Traditional characters have no counts.
        if char in strokes
        and (tables.dict_char_frequency.get(char, 0) >= _COMMON or in_traditional(char))
    ]

    def parts(char: str) -> set[str]:
        """The character and its large components; sharing a radical alone says little."""
        large = [p for p in tables.dict_char_stroke.get(char, ()) if p != radicals.get(char)]
        return {char, *(p for p in large if 2 * len(strokes.get(p, "")) >= len(strokes[char]))}

    def corners(char: str) -> str:
        return str(tables.dict_char_fourangle.get(char, ""))[:4]

    parts_of = {char: parts(char) for char in common}
    orders = [strokes[char] for char in common]
    likeness = cdist(orders, orders, scorer=Levenshtein.normalized_similarity, dtype=np.float32)
    shapes = {}
    for char, row in zip(common, likeness, strict=True):
        shapes[char] = "".join(
            other
            for n in np.flatnonzero(row >= _LIKE_STROKES_WITH_SHARED_PART).tolist()
            if (other := common[n]) != char
            and (
                not parts_of[char].isdisjoint(parts_of[other])
                or (
                    row[n] >= _LIKE_STROKES
                    and Levenshtein.distance(corners(char), corners(other)) < 2
                )
            )
        )
    twins = {c: "".join(o for o in shapes[c] if strokes[o] == strokes[c]) for c in common}

    def traits(char: str) -> list[str]:
        usual, tone = sounds[char][0], str(tables.dict_char_pinyin[char][-1])
        initial, final = re.split("(?=[aeiouv]|$)", usual, maxsplit=1)
        build = [str(table.get(char)) for table in (radicals, tables.dict_char_struct)]
        sound = [usual, sounds[char][-1], _blur(usual), initial, final, tone]
        return [*sound, *build, *corners(char).ljust(4)]

    # A last row, which agrees with nothing, is for all other characters.
    rows = np.array([*map(traits, sounds), ["?"] * len(traits(common[0]))])
    numbers = np.unique(rows, return_inverse=True)[1].reshape(rows.shape).astype(np.int16)
    known_strokes = {char: strokes[char] for char in sounds if char in strokes}
    return {"tables": to_array([sounds, shapes, twins, known_strokes]), "traits": numbers}
