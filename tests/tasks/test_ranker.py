"""The sources of evidence for an edit, and the fit of their weights."""

from operator import eq, ne
from random import Random

import numpy as np
import pytest
from tiny_models import character_tokenizer, preferring_model, random_model, record_passes

from fcd_outlines import InputError, Proofreader
from fcd_outlines.engines.engine import Engine
from fcd_outlines.engines.masked.cloze import Filling
from fcd_outlines.evaluation.slips import with_slips
from fcd_outlines.formats.records import Record
from fcd_outlines.tasks.proofreading import archive, fitting
from fcd_outlines.tasks.proofreading.guesses import Lead
from fcd_outlines.tasks.proofreading.planter import Planter
from fcd_outlines.tasks.proofreading.ranker import Ranker
from fcd_outlines.tasks.proofreading.shipped import shipped
from fcd_outlines.tasks.proofreading.weights import Weights

PROSE = fitting.shipped_sentences()


class Knowing(Engine):
    """A masked model that is sure of the wording of one text, and doubts all other."""

    name, signature, causal, forest, generator = "knowing", "knowing", False, None, None

    def __init__(self, text):
        self.text, self.asked = text, []

    def fill(self, clozes):
        self.asked += clozes
        return [self.filling(left[-2:], middle, right[:2]) for left, middle, right in clozes]

    def filling(self, left, middle, right):
        log_prob = -1e-6 if left + middle + right in self.text else -6.0
        best = self.text.partition(left or "。")[2].ljust(9)[: len(middle)]
        return Filling([log_prob] * 4, [log_prob] * len(middle), [[(char, -0.1)] for char in best])


@pytest.fixture(scope="module")
def odd_model():
    return random_model(
        tokenizer=character_tokenizer("".join(PROSE)), initializer_range=1.0, num_hidden_layers=1
    )


@pytest.fixture
def short_fit(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_SENTENCES", 32)


def usage_odds(text, wanted, **options):
    proofreader = Proofreader(None, **options)
    document = proofreader.ranker.document(proofreader.automaton(text))
    lead = Lead(np.full(len(text), 9.0), set())
    (found,) = proofreader.ranker.guessed([document], [{(0, len(text)): lead}])
    return max((each.odds for each in found if each.applied(text) == wanted), default=-np.inf)


def test_an_odd_model_earns_no_say_and_the_counts_alone_stay_accurate(odd_model, short_fit):
    proofreader = Proofreader(odd_model, fit=True)
    assert proofreader.ranker.weights.say == 0
    passes = record_passes(odd_model)
    # The counts have not read these sentences.
    cases = with_slips([Record(1, "\n".join(PROSE))], most=80)
    wrong, clean = [case.text for case in cases], [case.texts("corrected")[0] for case in cases]
    answers = [result.corrected for result in proofreader(wrong)]
    mended, changed = sum(map(eq, answers, clean)), sum(map(ne, answers, wrong))
    assert mended > max(0.35 * len(cases), 0.8 * changed)
    assert sum(bool(result.edits) for result in proofreader(clean)) <= 4
    # The fit is kept, and is used unless it is turned down.
    assert Proofreader(odd_model, fit=True).signature == Proofreader(odd_model).signature
    assert not passes
    assert Proofreader(odd_model, fit=False).ranker.weights.say == Weights.starting().say


def test_a_model_that_knows_the_texts_earns_a_say(short_fit):
    own = [sentence[:24] for sentence in PROSE[:12]]
    proofreader = Proofreader(preferring_model(own, "".join(PROSE)[:400], nats=4.0))
    weights = fitting.fit_for_model(proofreader.ranker, proofreader.automaton, own)
    assert Weights.starting().say != weights.say > 0.1


def test_a_masked_model_settles_a_doubt_either_way_and_is_not_asked_about_usual_text():
    text, wanted = "他在窗边看树。", "他在窗边看书。"
    model = preferring_model([wanted], text, nats=9.0)
    for known in (text, wanted):
        assert Proofreader(model, masked=Knowing(known))(text).corrected == known
    usual, masked = "被告人如实供述了自己的犯罪事实。", Knowing("")
    Proofreader(preferring_model([usual]), masked=masked)(usual)
    assert not masked.asked


def test_a_masked_model_supplies_a_character_that_the_counts_have_not_seen_there():
    text, wanted = "院里种着几株鸢花。", "院里种着几株鸢尾花。"
    model = preferring_model([wanted], text, nats=30.0)
    assert Proofreader(model, masked=None)(text).corrected != wanted
    assert Proofreader(model, masked=Knowing(wanted))(text).corrected == wanted


def test_what_still_surprises_the_model_gets_a_second_look(monkeypatch):
    text, wanted = "他对犯罪事实供的属实。", "他对犯罪事实供认属实。"
    proofreader = Proofreader(preferring_model([wanted], text, nats=60.0))
    monkeypatch.setattr(Ranker, "_first_reading", lambda _, document, __: document.in_full([]))
    assert proofreader(text).corrected == wanted


def test_a_slip_that_the_writer_repeats_is_still_mended():
    text, wanted = "双方己经和解。\n", "双方已经和解。\n"
    result = Proofreader(preferring_model([wanted], text, nats=10.0))(text * 4)
    assert result.corrected == wanted * 4


def test_the_archive_and_the_rest_of_the_document_make_a_wording_usual():
    text, wanted = "机组的叶篇出现裂纹。", "机组的叶片出现裂纹。"
    alone = usage_odds(text, wanted)
    for spelling, sign in [("叶片", 1), ("叶篇", -1)]:
        others = [f"更换{spelling}出现困难。", f"风机的{spelling}很长。", f"检查{spelling}。"]
        rest = "".join(others)
        assert sign * (usage_odds(text, wanted, archive=others) - alone) > 1
        assert sign * (usage_odds(text + rest, wanted + rest) - alone) > 1


def test_a_document_in_the_archive_does_not_vouch_for_itself():
    text, wanted = "双方己经和解。", "双方已经和解。"
    assert usage_odds(text, wanted, archive=[text]) == usage_odds(text, wanted)


def test_an_archive_is_a_list_of_texts_of_bounded_size(monkeypatch):
    monkeypatch.setattr(archive, "MOST_CHARACTERS", 5)
    for given in ("folder", [3], ["一二三", "四五六"]):
        with pytest.raises(InputError, match="archive"):
            Proofreader(None, archive=given)


def test_planted_slips_are_of_every_kind_and_mending_them_restores_the_text():
    planter, random, kinds = Planter(shipped().slips), Random(0), set()
    for clean in PROSE:
        text, slips = planter.plant(clean, 2, random)
        assert (text != clean) == bool(slips)
        for slip in reversed(slips):
            text = slip.mended(text)
            kinds.add(slip.kind)
        assert text == clean
    assert kinds == {"sound", "shape", "substitution", "missing", "surplus", "order"}


def test_a_fit_on_the_shipped_sentences_is_corrected_in_proportion_to_the_models_say():
    on_ours, none = Weights(*shipped().weights[4:]), Weights.without_causal_model()
    assert np.array(on_ours.for_real_text()) == pytest.approx(np.array(Weights.starting()))
    assert np.array(none.for_real_text()) == pytest.approx(np.array(none))
