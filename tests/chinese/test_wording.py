import io
import random
from collections import Counter

import numpy as np
import pytest

from fcd_outlines.chinese.wording import (
    LONGEST_RUN,
    PERSON,
    Wording,
    code_points,
    counted,
    legal_wording,
    window_hashes,
)

LETTERS = "甲乙丙丁"
RNG = random.Random(0)
DOCUMENTS = ["".join(RNG.choices(LETTERS, [8, 4, 2, 1], k=30)) for _ in range(40)]


def runs(text):
    return [text[at : at + n] for n in range(1, LONGEST_RUN + 1) for at in range(len(text) - n + 1)]


def test_counts_are_those_of_the_runs_that_enough_documents_have():
    wording = Wording.of(DOCUMENTS, fewest_documents=3)
    counts = Counter(run for text in DOCUMENTS for run in runs(text))
    spread = Counter(run for text in DOCUMENTS for run in set(runs(text)))
    assert min(spread.values()) < 3
    assert all(wording.count(run) == count * (spread[run] >= 3) for run, count in counts.items())


@pytest.mark.parametrize("context", ["", "甲", "甲乙甲", "丁丁丁丁", "甲甲甲甲甲", "戊"])
def test_what_may_follow_adds_up_to_one(context):
    wording = Wording.of(DOCUMENTS * 200, fewest_documents=600)
    unseen = np.exp(wording.log_probs(context + "戊")[-1])
    seen = [np.exp(wording.log_probs(context + char)[-1]) for char in LETTERS + "\n"]
    assert sum(seen) + unseen * 8000 == pytest.approx(1, abs=0.01)


def test_windows_score_as_their_texts_do():
    texts, wording = ["经查本院认为被告", "a,1 依法判决", "甲乙丙丁𠮷的的的"], legal_wording()
    hashes = window_hashes(np.stack([*map(code_points, texts)]))
    found = wording.log_probs_from(wording.look_up(hashes))[3:]
    assert pytest.approx(np.stack([wording.log_probs(t)[4:] for t in texts]), rel=1e-5) == found.T


def test_a_documents_runs_are_counted_exactly():
    counts = counted(DOCUMENTS)
    for run in ("甲", "乙丙", "丁甲甲", "戊"):
        last = window_hashes(code_points(run)[None])[len(run) - 1, -1]
        uses = sum(text.startswith(run, at) for text in DOCUMENTS for at in range(len(text)))
        assert counts.look_up(last).item() == uses


def test_a_saved_table_scores_nearly_the_same():
    wording, file = Wording.of(DOCUMENTS), io.BytesIO()
    wording.save(file)
    loaded = Wording.load(io.BytesIO(file.getvalue()))
    assert loaded.log_probs(DOCUMENTS[0]) == pytest.approx(wording.log_probs(DOCUMENTS[0]), abs=0.3)


def test_a_name_is_expected_where_names_have_stood():
    wording = Wording.of([f"证人{PERSON}陈述。天气晴朗无云。"] * 50)
    before, after = wording.person_odds("证人某某陈述。天气晴朗无云。")
    assert before[2] + after[4] > 0 > before[9] + after[11]


def test_the_odds_of_a_name_do_not_depend_on_how_a_long_text_is_cut(monkeypatch):
    text = "被告人何某于次日到案，证人陈述属实。" * 3
    whole = legal_wording().person_odds(text)
    monkeypatch.setattr("fcd_outlines.chinese.wording._NAME_PLACES_AT_ONCE", 5)
    np.testing.assert_allclose(legal_wording().person_odds(text), whole)
