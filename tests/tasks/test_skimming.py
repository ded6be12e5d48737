"""Which passages of a document the model reads."""

import random
from itertools import pairwise

import pytest
from tiny_models import preferring_model, record_passes

from fcd_outlines import Proofreader
from fcd_outlines.tasks.proofreading.guesses import Guess

USUAL = "被告人到案后如实供述自己的罪行，依法可以从轻处罚。\n"
SLIP, MENDED = (
    "上述事实，被告人在开庭审理过程中亦无意议。",
    "上述事实，被告人在开庭审理过程中亦无异议。",
)


@pytest.mark.parametrize("seed", range(20))
def test_passages_hold_each_guess_once_and_neither_overlap_nor_leave_their_piece(seed):
    rng, proofreader = random.Random(seed), Proofreader(None)
    text = "".join(
        rng.choices(["本院认为", "合同", "，", "。", "\n", "a"], [9, 9, 4, 2, 1, 1], k=300)
    )
    document = proofreader.ranker.document(proofreader.automaton(text))
    spans = [(rng.randrange(*piece), piece[1]) for piece in rng.choices(document.pieces, k=25)]
    guesses = {
        Guess(at, min(at + rng.randint(0, 4), last), "", "deletion", 0.0) for at, last in spans
    }
    for passages in (document.around(guesses), document.in_full(guesses)):
        assert sorted(guess for each in passages for guess in each.guesses) == sorted(guesses)
        assert all(one.end <= following.start for one, following in pairwise(passages))
        for start, end, own in passages:
            assert any(first <= start < end <= last for first, last in document.pieces)
            assert all(start <= guess.start and guess.end <= end for guess in own)


def test_a_long_clean_text_is_skimmed_unless_caution_is_lowered_and_its_slip_is_found():
    model, read = preferring_model([USUAL, MENDED], SLIP), []
    for caution in (0.0, -0.1):
        proofread = Proofreader(model, caution=caution)
        passes = record_passes(model)
        result = proofread(USUAL * 30 + SLIP + USUAL * 30)
        assert result.corrected == USUAL * 30 + MENDED + USUAL * 30
        read.append(sum(passes))
    assert 4 * read[0] < 50 * len(USUAL) <= read[1]


def test_a_long_text_with_many_slips_is_read_in_full():
    model = preferring_model([USUAL, MENDED], SLIP)
    passes, text = record_passes(model), (USUAL * 2 + SLIP + "\n") * 20
    assert len(Proofreader(model)(text).edits) == 20
    assert sum(passes) >= len(text.replace("\n", "")) - 60
