"""No edit changes what a text says, however much a model wants it."""

import random

import pytest
from tiny_models import preferring_model

from fcd_outlines import Proofreader, accepts
from fcd_outlines.automata.edits import Copy, EditRules, Writing
from fcd_outlines.automata.protocol import NOTHING
from fcd_outlines.results import apply_edits
from fcd_outlines.tasks.proofreading.terms import Terms, glossary_terms

# A text, and what a model would rather read.
TEMPTING = [
    ("被告认其为担保方。", "被告人其为担保方。"),
    ("双方对此可一协商。", "双方对此可以协商。"),
    ("上诉人支付了定斤。", "上诉人支付了定金。"),
    ("被告人帅令，男。后来帅令才知情。", "被告人帅令，男。后来率领才知情。"),
    ("房款由关细保管。", "房款由关系保管。"),
    ("检察员顾×芬出庭。", "检察员顾×分出庭。"),
    (
        "原告青禾久九香食品有限公司称，久九香是其字号。",
        "原告青禾久九香食品有限公司称，酒九香是其字号。",
    ),
    ("他在衣见钟情服装店上班。", "他在意见钟情服装店上班。"),
    ("车辆行至健设南路时侧翻。", "车辆行至建设南路时侧翻。"),
    ("收条写有“款项己经结清”。", "收条写有“款项已经结清”。"),
    ("被告使用“康帅傅”包装，康帅傅销量很大。", "被告使用“康帅傅”包装，康师傅销量很大。"),
]


@pytest.mark.parametrize(("text", "wanted"), TEMPTING)
def test_what_would_change_a_term_a_name_or_a_quotation_is_at_most_a_query(text, wanted):
    proofreader = Proofreader(preferring_model([wanted], text), caution=-5)
    assert not accepts(proofreader.automaton(text), wanted)
    assert proofreader(text).corrected == text


def test_a_slip_in_a_quotation_is_a_query_that_says_so():
    text, wanted = TEMPTING[-2]
    result = Proofreader(preferring_model([wanted], text))(text)
    assert apply_edits(text, result.queries) == wanted
    assert "引号" in result.queries[0].reason


def test_a_name_is_protected_in_every_piece_of_a_long_document():
    text = "被告人帅令，男。\n" + "双方争执不下。\n" * 80 + "后来帅令才知情。"
    model = preferring_model(["后来率领才知情。", "双方争执不下。", "被告人"], text, 60.0)
    result = Proofreader(model, caution=-0.1)(text)
    assert result.corrected == text
    assert text.rindex("帅") in [query.start for query in result.queries]


def test_a_swap_of_two_legal_terms_that_both_fit_is_a_query():
    text, wanted = "他尚欠货款。", "他尚欠贷款。"
    result = Proofreader(preferring_model([wanted], text))(text)
    assert (result.corrected, apply_edits(text, result.queries)) == (text, wanted)


def test_a_stock_phrase_outweighs_a_models_slight_preference():
    text, wanted = "有笔录在卷佐证。", "有笔录在卷作证。"
    model = preferring_model([wanted], text, nats=4.0)
    result = Proofreader(model)(text)
    assert (result.edits, result.queries) == ([], [])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("双方己经和解。", "双方已经和解。"), ("本院院认为证据充分。", "本院认为证据充分。")],
)
def test_a_frequent_slip_is_mended_though_it_hardly_surprises_the_model(text, wanted):
    assert Proofreader(preferring_model([wanted], text, nats=7.0))(text).corrected == wanted


def test_a_doubtful_edit_is_made_in_a_sentence_but_only_queried_in_a_long_clean_text():
    slip, wanted = "他在看树。", "他在看书。"
    long, models = "Annex.\n" * 300 + slip, (preferring_model([wanted], slip, n) for n in range(40))
    by_preference = (Proofreader(model, caution=-0.1) for model in models)
    proofread = next(each for each in by_preference if each(long).queries)
    assert (proofread(long).edits, [each.after for each in proofread(long).queries]) == ([], ["书"])
    assert proofread(slip).corrected == wanted


@pytest.mark.parametrize(
    "line", ["供人，甲乙", "甲乙、供人", "甲乙 供人", "甲乙;供人；丙", "“供人”\t丙"]
)
def test_a_glossary_line_may_hold_several_terms(line):
    text = "他对此供人不讳。"
    assert accepts(Proofreader(None).automaton(text), "他对此供认不讳。")
    assert not accepts(Proofreader(None, glossary=[line]).automaton(text), "他对此供认不讳。")
    assert line in glossary_terms([line])


def test_an_edit_is_a_query_exactly_if_it_touches_or_makes_a_term():
    rng, letters = random.Random(0), "甲乙丙丁"

    def word(least, most):
        return "".join(rng.choices(letters, k=rng.randint(least, most)))

    def found(text, terms):
        return {(at, at + len(t)) for t in terms for at in range(9) if text.startswith(t, at)}

    for _ in range(400):
        text, terms = word(4, 6), {word(1, 3) for _ in range(2)}
        at, replaces, writes = rng.randrange(3), rng.randrange(3), rng.random() < 0.8
        replaces, then = max(replaces, not writes), word(0, 1) * writes
        writing = Writing(frozenset(letters) if writes else NOTHING, 1.0, "", "", replaces, then)
        guard = Terms(dict.fromkeys(terms, "term"))
        rules = guard.guarding(EditRules(lambda *_, writing=writing: [writing]))
        edits = Copy(text, rules, guard.locks(text)).edits_at(at)
        allowed = {char + then for each in edits for char in each.chars or [""]}
        for after in [char + then for char in writing.chars or [""]]:
            edited = text[:at] + after + text[at + replaces :]
            touched = any(s < at + replaces and e > at for s, e in found(text, terms))
            made = any(s < at + len(after) and e > at for s, e in found(edited, terms))
            assert (after in allowed) == (not touched and not made)
