"""The array path that proposes edits, against the automaton that defines them."""

import math
import random

import pytest
from tiny_models import character_tokenizer, preferring_model, random_model, record_passes

from fcd_outlines import Proofreader
from fcd_outlines.automata.edits import Copy, EditRules
from fcd_outlines.search import search
from fcd_outlines.tasks.proofreading import guesses
from fcd_outlines.tasks.proofreading.candidates import KINDS, CandidateFinder
from fcd_outlines.tasks.proofreading.grammar import proofreading_grammar
from fcd_outlines.tasks.proofreading.places import SORTS
from fcd_outlines.tasks.proofreading.sheet import Piece, Sheet
from fcd_outlines.tasks.proofreading.slips import Slips

PARTS = [
    "本院",
    "院",
    "认为",
    "己经",
    "和同",
    "付款",
    "的",
    "，",
    "3",
    "肆",
    "审理",
    "𠮷",
    "證據",
    "\n",
]
REMEMBERED = {"的": {"得": 1.5, "龘": 0.5}}


def random_text(rng):
    return "".join(rng.choices(PARTS, k=rng.randint(1, 7)))


@pytest.mark.parametrize("traditional", [False, True])
@pytest.mark.parametrize("caution", [0.0, -7.0])
def test_candidates_are_edits_of_the_language_at_its_costs(traditional, caution):
    slips, rng = Slips(proofreading_grammar(), traditional, caution, REMEMBERED), random.Random(0)
    finder = CandidateFinder(slips)
    for text in [random_text(rng) for _ in range(12)]:
        sheet = Sheet([Piece(Copy(text, EditRules(slips.edits)), [])])
        tried = sheet.spread([[1] * len(text)])[:, None].repeat(len(SORTS), 1) > 0
        found = finder.candidates(sheet, tried, {})
        found = found._replace(at=found.at - sheet.starts[0])
        cheapest = {}
        for after, *facts, cost in zip(
            found.after(), found.at, found.replaces, found.kind, found.cost, strict=True
        ):
            edit = (after, facts[0], facts[1], KINDS[facts[2]])
            cheapest[edit] = min(cost, cheapest.get(edit, math.inf))
        writings = [[*slips.edits(text, at)] for at in range(len(text))]
        for (after, at, replaces, kind), cost in cheapest.items():
            assert cost == pytest.approx(
                min(
                    each.cost
                    for each in writings[at]
                    if (each.replaces, each.kind) == (replaces, kind) and each.writes(after)
                )
            )
        # Only characters of any sound and shape are too many to list.
        for at, own in enumerate(writings):
            for each in (each for each in own if each.kind not in ("insertion", "substitution")):
                afters = {char + each.then for char in each.chars or [""]}
                assert all((after, at, each.replaces, each.kind) in cheapest for after in afters)


@pytest.mark.parametrize("seed", range(3))
def test_a_proposed_edit_has_a_reason_exactly_if_the_language_lacks_it(seed, monkeypatch):
    rng, seen, decide = random.Random(seed), [], search._decide
    monkeypatch.setattr(search, "_decide", lambda r: seen.append(r.problem) or decide(r))
    texts = ["被告欠原告款，未付可一协商" + random_text(rng).replace("\n", "") for _ in range(3)]
    Proofreader(random_model(tokenizer=character_tokenizer("".join(texts)), seed=seed), caution=-9)(
        texts
    )
    verdicts = [
        (problem.automaton.allows([(d.start, d.end, d.text)]), not d.marks[0].reason)
        for problem in seen
        for d in problem.proposed
    ]
    assert set(verdicts) == {(True, True), (False, False)}


def test_a_text_has_the_same_guesses_alone_and_among_others():
    rng, proofreader = random.Random(0), Proofreader(None)
    texts = [random_text(rng) + random_text(rng) for _ in range(40)]

    def guessed(texts):
        documents = [proofreader.ranker.document(proofreader.automaton(text)) for text in texts]
        found = proofreader.ranker.guessed(documents)
        return [{guess[:4]: guess.odds for guess in own} for own in found]

    together = guessed(texts)
    assert sum(map(bool, together)) > 20
    for text, own in zip(texts, together, strict=True):
        assert guessed([text]) == [pytest.approx(own, abs=1e-3)]


def test_the_pruned_search_makes_the_edits_of_an_unpruned_one(monkeypatch):
    clean = "双方签订的合同合法有效，买家逾期付款，已经构成违约。"
    slips = [
        ("合同", "和同"),
        ("已经", "己经"),
        ("逾期", "期逾"),
        ("付款", "付付款"),
        ("构成", "构"),
    ]
    texts = [clean, *(clean.replace(*slip) for slip in slips)]
    model = preferring_model([clean], "".join(texts), nats=30.0)
    pruned = [result.corrected for result in Proofreader(model)(texts)]
    monkeypatch.setattr(search, "_survivors", lambda trials, _: trials)
    monkeypatch.setattr(guesses, "_FEWEST_GUESSES", 400)
    assert pruned == [result.corrected for result in Proofreader(model)(texts)] == [clean] * 6


def test_reading_ahead_saves_passes_and_changes_no_answer():
    clean = "双方签订的合同合法有效，买家逾期付款，已经构成违约。"
    text = clean.replace("合同", "和同").replace("已经", "己经")
    model = preferring_model([clean], text, nats=30.0)
    proofread, runs = Proofreader(model), []
    proofread(text)
    for model.engine.free_nodes in (0, 1024):
        passes = record_passes(model)
        runs.append((proofread(text), len(passes)))
    (plain, many), (ahead, few) = runs
    assert plain == ahead
    assert plain.corrected == clean
    assert few == 1 < many
    model.engine.free_nodes, model.engine.rereads = 0, True
    passes = record_passes(model)
    assert proofread(text) == plain
    assert len(passes) == 2 < many
