"""The batched look-ups, against one pair at a time."""

import random

import numpy as np
import pytest

from fcd_outlines.chinese.dictionary import NO_WORD, dictionary
from fcd_outlines.chinese.pairs import Grouped, pairs
from fcd_outlines.chinese.script import is_han
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.chinese.wording import code_points

CHARS = "本院认为被告人的合同已经付款，3𠮷"


@pytest.mark.parametrize("most", [1, 24])
def test_the_characters_between_two_are_the_most_usual_of_those_seen_there(most):
    rng, table = random.Random(0), pairs()
    allowed = code_points("".join(sorted(characters().common)[::2]))
    among = np.isin(np.arange(0x110000), allowed)
    sides = [*(rng.choices(CHARS, k=2) for _ in range(40)), "，3"]
    neighbours = np.array([[*map(ord, each)] for each in sides]).T
    chinese = np.array([[*map(is_han, each)] for each in sides]).T
    column, found = table.between(neighbours, chinese, among, most)
    assert len(set(column)) > 20
    for number, (left, right) in enumerate(sides):
        fit, seen = table.log_shares(allowed), np.full(len(allowed), is_han(left) or is_han(right))
        for char, order in ((left, 1), (right, -1)):
            if is_han(char):
                _, known, affinity = table.look_up(*[code_points(char), allowed][::order])
                fit, seen = fit + affinity, seen & known
        fits = dict(zip(allowed[seen].tolist(), fit[seen].tolist(), strict=True))
        expected = sorted(fits.values(), reverse=True)[:most]
        assert [fits[char] for char in found[column == number]] == pytest.approx(expected, abs=1e-3)


def test_words_are_made_within_each_group_and_never_across():
    rng = random.Random(1)
    sides = [
        [(group, char) for group in range(8) for char in rng.sample(CHARS, rng.randrange(9))]
        for _ in range(2)
    ]
    sides[0] += [(group, "被") for group in (8, 9, 12)]
    grouped = (Grouped(*np.array([(n, ord(char)) for n, char in side]).T) for side in sides)
    expected = [
        (first, second)
        for first, (group, one) in enumerate(sides[0])
        for second, (other_group, other) in enumerate(sides[1])
        if group == other_group and dictionary().tier(one + other) != NO_WORD
    ]
    assert len(expected) > 5
    assert sorted(zip(*pairs().words_of(*grouped), strict=True)) == expected
