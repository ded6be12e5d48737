import random
from itertools import combinations, pairwise, permutations, product

import pytest
from automata.languages import assert_language, least_costs, ordered_spans, selections
from hypothesis import given

from fcd_outlines.automata.choice import Option, OrderedSpans, Selection, choice
from fcd_outlines.automata.compose import Concatenation
from fcd_outlines.automata.graph import explore
from fcd_outlines.automata.paths import accepts, cheapest, marks_of, parse, read, text_of

LONGEST = 5


def written(stock, numbers, separator, skipping=True):
    skipped = [option.skip for n, option in enumerate(stock) if skipping and n not in numbers]
    cost = sum(stock[n].take for n in numbers) + sum(skipped)
    return separator.join(stock[n].text for n in numbers), cost


@given(selections("ab"))
def test_a_selection_is_every_list_of_its_options(selection):
    numbers = range(len(selection.options))
    most = LONGEST if selection.most is None else selection.most
    lists = (
        written(selection.options, chosen, selection.separator, not selection.reuse)
        for size in range(selection.least, most + 1)
        for chosen in (
            product(numbers, repeat=size) if selection.reuse else permutations(numbers, size)
        )
    )
    assert_language(selection, least_costs(lists, LONGEST), LONGEST)


@given(ordered_spans("ab"))
def test_ordered_spans_are_every_run_of_spans_that_do_not_overlap(spans):
    placed = spans.placed
    lists = (
        written([option for _, _, option in placed], chosen, ";")
        for size in range(spans.least, len(placed) + 1)
        for chosen in combinations(range(len(placed)), size)
        if all(placed[a][1] <= placed[b][0] for a, b in pairwise(chosen))
    )
    assert_language(spans, least_costs(lists), 20)


@pytest.mark.parametrize("word", [lambda n: "窃取", lambda n: f"词{chr(0x4E00 + n)}"])
def test_ordered_spans_grow_by_the_same_few_arcs_for_each_span(word):
    def size(count):
        spans = OrderedSpans((n, n + 2, Option(word(n))) for n in range(count))
        return sum(map(len, explore(spans).arcs))

    assert size(2000) <= 8 * 2000
    assert size(2000) - size(1000) == size(1100) - size(100)


def test_one_word_forty_times_is_counted_in_few_states():
    words = Selection([Option("殴打", n) for n in range(40)], most=None)
    assert len(explore(words).arcs) < 4 * 40
    assert marks_of(parse(words, ";".join(["殴打"] * 40))) == tuple(range(40))
    assert not accepts(words, ";".join(["殴打"] * 41))


def test_sixty_different_words_are_read_without_visiting_their_subsets():
    words = [f"{chr(0x4E00 + n)}了" for n in range(60)]
    selection = Selection(map(Option, words), least=0, most=None)
    random.Random(0).shuffle(words)
    assert len(read(selection, {selection.start: 0.0}, ";".join(words))) == 1
    assert accepts(selection, ";".join(words))
    assert not accepts(selection, ";".join([*words[:30], words[0]]))
    assert text_of(cheapest(selection)) == ""


def test_of_equal_options_the_first_is_the_cheapest():
    assert text_of(cheapest(choice(["诈骗", "盗窃"]))) == "诈骗"


@pytest.mark.parametrize(
    "make",
    [
        lambda: choice([]),
        lambda: Selection([Option("a")], least=2, most=2),
        lambda: Selection([Option("a"), Option("b")], least=2, most=1),
        lambda: Selection([Option("")], separator="", most=None, reuse=True),
        lambda: OrderedSpans([], least=1),
    ],
)
def test_a_list_that_could_not_end_is_refused(make):
    with pytest.raises(ValueError, match=r"list|separator"):
        make()


@pytest.mark.parametrize("most", [3, 20, None])
def test_the_cheapest_of_many_likely_labels_is_found_without_trying_their_subsets(most):
    rng = random.Random(0)
    likely = [Option(f"a{n}", n, skip=rng.uniform(1, 9)) for n in range(30)]
    unlikely = [Option(f"b{n}", take=rng.uniform(0.1, 9)) for n in range(200)]
    selection, expanded = Selection(unlikely + likely, most=most), []
    arcs = selection.arcs

    def counted(state):
        expanded.append(state)
        assert len(expanded) < 500
        return arcs(state)

    selection.arcs = counted
    best = sorted(likely, key=lambda option: -option.skip)[:most]
    assert marks_of(cheapest(Concatenation([selection]))) == tuple(each.mark for each in best)
