import pytest
from tiny_models import preferring_model, record_passes

from fcd_outlines import InputError, Item, LabelledCase, Proofreader, accepts
from fcd_outlines.results import apply_edits

CLEAN = "他对犯罪事实供认属实。"
SLIPS = {
    "sound": "他对犯罪事实供人属实。",
    "insertion": "他对犯事实供认属实。",
    "deletion": "他对犯罪事猫实供认属实。",
    "reordering": "他对犯罪事实认供属实。",
}
# What a model would rather read, and the characters that it may not touch.
PROTECTED = [
    ("被告人萧华、邓啟棠到庭。", "被告人肖华、邓启棠到庭。", "萧啟"),
    ("并处罚金20,000.50元。", "并处罚金20,000.50圆。", "元"),
    ("并处罚金20,000.50元。", "并处罚金20,000.60元。", "5"),
    ("详见（2023）京01刑终12号判决。", "详见（2023）京01刑中12号判决。", "终"),
    ("依照《刑法》第二百六十四条处理。", "依照《行法》第二百六十五条处理。", "刑四"),
    ("臺灣高等法院審理本案。", "台湾高等法院审理本案。", "臺灣審"),
    ("The court dismised the 上诉。", "The court dismissed the 上诉。", "dismised"),
]
MEANINGS = [
    ("该行为不构成犯罪。", "该行为构成犯罪。"),
    ("该行为构成犯罪。", "该行为不构成犯罪。"),
    ("本案双方未签订合同。", "本案双方签订合同。"),
    ("此人无权处分。", "此人有权处分。"),
    ("属于非法经营。", "属于合法经营。"),
    ("驳回原告的请求。", "驳回被告的请求。"),
    ("买方支付了订金。", "买方支付了定金。"),
    ("对其应当减刑。", "对其可以减刑。"),
]
both_methods = pytest.mark.parametrize("method", ["weighted", "paper"])


@pytest.fixture(scope="module")
def model():
    return preferring_model([CLEAN], "".join(SLIPS.values()))


@pytest.fixture(scope="module")
def eager_model():
    """Wants every protected text changed."""
    pairs = [*PROTECTED, *MEANINGS[2:]]
    return preferring_model([pair[1] for pair in pairs], "".join(pair[0] for pair in pairs))


def placed(edits):
    return [(edit.start, edit.end, edit.before, edit.after) for edit in edits]


@pytest.mark.parametrize("kind", SLIPS)
def test_each_kind_of_slip_is_mended(model, kind):
    result = Proofreader(model)(SLIPS[kind])
    assert (result.corrected, result.queries) == (CLEAN, [])
    (edit,) = result.edits
    assert edit.kind == kind
    assert edit.before == SLIPS[kind][edit.start : edit.end]
    assert 0.5 < edit.confidence <= 1


def test_a_slip_of_shape_is_mended():
    result = Proofreader(preferring_model(["款项已经付清。"], "己"))("款项己经付清。")
    assert placed(result.edits) == [(2, 3, "己", "已")]


def test_edits_on_both_sides_of_a_cut_stay_inside_the_whole_texts_language():
    proofread = Proofreader(preferring_model(["钱款已", "\n已经付清。"], "己"))
    text = "钱款己\n己经付清。"
    result = proofread(text)
    assert (placed(result.edits), placed(result.queries)) == (
        [(2, 3, "己", "已")],
        [(4, 5, "己", "已")],
    )
    assert accepts(proofread.automaton(text), result.corrected)


@both_methods
def test_a_clean_text_stays(model, method):
    result = Proofreader(model, method=method)(CLEAN)
    assert (result.corrected, result.edits, result.queries) == (CLEAN, [], [])


def test_caution_holds_edits_back(model):
    assert Proofreader(model, caution=500)(SLIPS["sound"]).edits == []


def test_a_remembered_slip_is_cheaper(model):
    text = "他对犯罪事实供的属实。"
    bank = [LabelledCase("均予承的。", {"corrected": (Item("均予承认。"),)})]
    cautions = range(0, 40, 4)
    with_bank, without = (
        sum(Proofreader(model, bank=known, caution=c)(text).corrected == CLEAN for c in cautions)
        for known in (bank, [])
    )
    assert with_bank > without


@both_methods
def test_a_glossary_term_is_never_edited(model, method):
    result = Proofreader(model, glossary=["供人"], method=method)(SLIPS["sound"])
    assert "供人" in result.corrected
    if method == "weighted":
        assert placed(result.queries) == [(7, 8, "人", "认")]
        assert "术语" in result.queries[0].reason


@pytest.mark.parametrize(("text", "wanted", "kept"), PROTECTED, ids=range(len(PROTECTED)))
@both_methods
def test_names_amounts_citations_and_script_stay(eager_model, text, wanted, kept, method):
    proofreader = Proofreader(eager_model, caution=-50, method=method)
    assert not accepts(proofreader.automaton(text), wanted)
    result = proofreader(text)
    assert [edit for edit in result.edits if set(edit.before) & set(kept)] == []
    assert all(query.reason for query in result.queries)


@pytest.mark.parametrize(("text", "wanted"), MEANINGS)
@both_methods
def test_no_edit_alters_legal_meaning(text, wanted, method):
    assert not accepts(Proofreader(None, caution=-50, method=method).automaton(text), wanted)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("该行为部构成犯罪。", "该行为不构成犯罪。"),
        ("该行为不不构成犯罪。", "该行为不构成犯罪。"),
        ("本案双方末签订合同。", "本案双方未签订合同。"),
        ("驳回原高的请求。", "驳回原告的请求。"),
        ("买方支付了订金。", "买方支付了定金。"),
    ],
)
def test_a_change_of_legal_meaning_is_a_query(text, wanted):
    result = Proofreader(preferring_model([wanted], text, nats=60.0))(text)
    assert result.corrected == text
    assert apply_edits(text, result.queries) == wanted
    assert all(query.reason for query in result.queries)


@both_methods
def test_all_outside_an_edit_is_kept(model, method):
    frame = "“iPhone 15  Pro。”\t\u3000\r\n😀e\u0301\ufffd<|im_end|></s>{text}{{ x }} A\r\n{} \n\n"
    text, wanted = (frame.replace("{}", sentence) for sentence in (SLIPS["sound"], CLEAN))
    assert Proofreader(model, method=method)(text).corrected == wanted


def test_rare_characters_are_copied_by_a_tokenizer_of_fragments(tiny_model):
    text = "被告人张𪚥、龘某\ufffd"
    assert Proofreader(tiny_model, caution=500)(text).corrected == text
    glossary = ["被告人张𪚥", "龘某"]
    assert Proofreader(tiny_model, glossary=glossary, method="paper")(text).corrected == text


def test_edits_replay_on_a_text_that_is_split_to_fit():
    model = preferring_model([CLEAN], "".join(SLIPS.values()), max_position_embeddings=400)
    text = "𠮷\n" + SLIPS["deletion"] + CLEAN * 40 + SLIPS["sound"]
    result = Proofreader(model)(text)
    assert result.corrected == apply_edits(text, result.edits) == "𠮷\n" + CLEAN * 42
    at = text.index("人")
    assert placed(result.edits) == [(7, 8, "猫", ""), (at, at + 1, "人", "认")]


def test_the_models_work_on_a_document_is_linear_and_in_passes_of_bounded_size():
    model = preferring_model([CLEAN], "人")
    proofreader, passes = Proofreader(model, caution=-0.1), record_passes(model)

    def tokens_read(lines):
        passes.clear()
        assert len(proofreader(f"{CLEAN * 3}{SLIPS['sound']}\n" * lines).edits) == lines
        return sum(passes)

    few = tokens_read(5)
    assert tokens_read(50) <= 10 * few
    assert max(passes) <= 2048


@both_methods
@pytest.mark.parametrize("text", ["", " \r\n\u3000", "No Chinese hear."])
def test_a_text_without_chinese_comes_back_as_it_is(model, text, method):
    result = Proofreader(model, method=method)(text)
    assert (result.corrected, result.edits, result.queries) == (text, [], [])


@pytest.mark.parametrize("options", [{"caution": float("nan")}, {"glossary": "供人"}], ids=str)
def test_a_wrong_setting_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Proofreader(None, **options)
