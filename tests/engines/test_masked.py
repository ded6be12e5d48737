import pytest
import torch
from tiny_models import masked_folder, random_model
from transformers import AutoModelForMaskedLM, AutoTokenizer

import fcd_outlines as fcd
from fcd_outlines.cli.loading import load_masked
from fcd_outlines.cli.options import RankerOptions
from fcd_outlines.engines.masked import choosing
from fcd_outlines.engines.masked.cloze import Cloze

TEXT = "被告人对犯罪事实供人不讳，认罪。"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return masked_folder(tmp_path_factory.mktemp("bert"), TEXT)


@pytest.fixture(scope="module")
def model(folder):
    return fcd.load_model(folder, device="cpu", dtype="float32")


def test_a_batch_of_clozes_is_answered_as_by_a_plain_pass_over_each(folder, model):
    network = AutoModelForMaskedLM.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    clozes = [
        Cloze(TEXT[start:at], middle, TEXT[at + 1 :])
        for start, at in [(0, 9), (7, 9), (3, 5)]
        for middle in ("认", "事实", "")
    ]
    for (left, middle, right), filling in zip(clozes, model.engine.fill(clozes), strict=True):
        seen = tokenizer.mask_token * len(middle)
        logits = network(torch.tensor([tokenizer.encode(left + seen + right)])).logits[0]
        meant = tokenizer.encode(left + middle + right)
        own = logits.log_softmax(-1)[range(len(meant)), meant].tolist()
        start, end = len(left) + 1, len(left + middle) + 1
        assert filling.middle == pytest.approx(own[start:end], abs=1e-4)
        beside = own[start - 2 : start] + own[end : end + 2]
        assert filling.beside == pytest.approx(beside, abs=1e-4)
        best = tokenizer.convert_ids_to_tokens(logits[start:end].argmax(-1).tolist())
        assert [choices[0][0] for choices in filling.best] == best


def test_a_masked_model_proofreads_alone_within_the_language(model):
    proofreader = fcd.Proofreader(model, caution=-20)
    for text in (TEXT, "供人", "[MASK]𠮷供人 不讳\n己经\u200b[SEP]"):
        result = proofreader(text)
        assert "typo" in result.checked
        assert fcd.accepts(proofreader.automaton(text), result.corrected)
    assert proofreader(TEXT).edits


def test_other_tasks_answer_from_their_priors_and_other_methods_are_refused(model):
    labels = ["盗窃", "诈骗"]
    assert fcd.ChargePredictor(model, labels=labels)(TEXT) == (
        fcd.ChargePredictor(None, labels=labels)(TEXT)
    )
    with pytest.raises(fcd.InputError, match="masked model"):
        fcd.Proofreader(model, method="guided")


def test_one_is_asked_beside_a_causal_model_only_if_named_or_already_here(model, monkeypatch):
    causal = random_model()
    assert fcd.Proofreader(causal, masked=model).masked is model.engine
    with pytest.raises(fcd.ModelError, match="not a masked model"):
        fcd.Proofreader(causal, masked=causal)
    monkeypatch.delenv("FCD_MASKED")
    monkeypatch.setattr(choosing, "_load", lambda *_: model.engine)
    for downloaded, wanted in [(False, None), (True, model.engine)]:
        monkeypatch.setattr(choosing, "is_downloaded", lambda there=downloaded: there)
        assert fcd.Proofreader(causal).masked is wanted
        assert fcd.Proofreader(causal, masked=None).masked is None


@pytest.mark.parametrize(("fit", "reachable"), [(True, True), (True, False), (None, True)])
def test_the_command_downloads_it_with_a_fit_and_goes_on_without(
    model, fit, reachable, monkeypatch, capfd
):
    monkeypatch.delenv("FCD_MASKED")
    monkeypatch.setattr(choosing, "_load", lambda *_: model.engine)
    monkeypatch.setattr(choosing, "is_downloaded", lambda: False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    if reachable:
        monkeypatch.setattr(choosing, "is_within_reach", lambda: True)
    masked = load_masked(random_model(), RankerOptions(fit=fit))
    assert masked is (model.engine if fit and reachable else None)
    assert ("cannot be downloaded" in capfd.readouterr().err) == (not reachable)


def test_beside_a_model_in_8_bits_it_is_in_8_bits_and_answers_much_the_same(folder, model):
    causal = random_model().engine
    wide = choosing.choose_masked(causal, folder)
    assert all(weight.is_floating_point() for weight in wide.network.parameters())
    causal.saves_memory = True
    narrow, clozes = choosing.choose_masked(causal, folder), [Cloze(TEXT[:9], "认", TEXT[10:])]
    assert any(weight.dtype == torch.int8 for weight in narrow.network.parameters())
    expected = model.engine.fill(clozes)[0].middle
    assert narrow.fill(clozes)[0].middle == pytest.approx(expected, abs=0.2)
