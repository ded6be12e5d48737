"""Both indexes against the definition of a mask, on synthetic and real vocabularies."""

import math
import random
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from automata.languages import ALPHABET, RULES, automata
from hypothesis import given, settings
from hypothesis import strategies as st

from fcd_outlines.automata.choice import Option, OrderedSpans, Selection, choice
from fcd_outlines.automata.edits import Copy, Lock
from fcd_outlines.automata.paths import accepts, closure, cost_of, parse, read
from fcd_outlines.automata.pattern import Pattern
from fcd_outlines.automata.protocol import AllBut
from fcd_outlines.errors import GrammarError
from fcd_outlines.index import fans
from fcd_outlines.index.eager import OutlinesIndex
from fcd_outlines.index.lazy import LazyIndex
from fcd_outlines.index.vocabulary import Vocabulary

BYTES = [bytes([byte]) for byte in range(256)]
WORDS = [Option(text, take=1.0, skip=0.5) for text in ("窃取", "逃", "逃离", "窃取", "猥亵")]
LANGUAGES = {
    "choice": choice(["盗窃", "盗窃、侮辱尸体", "寻衅滋事", "合同诈骗"]),
    "copy": Copy("上诉证据，张𪚥 A", RULES, [Lock(5, 7, "name")]),
    "multiset": Selection(WORDS[:4], least=0, most=None),
    "ordered spans": OrderedSpans((n, n + len(word.text), word) for n, word in enumerate(WORDS)),
}


@cache
def can_start(chars, fragment):
    if not isinstance(chars, AllBut):
        return any(char.encode().startswith(fragment) for char in chars)
    # A sample of the ways to end it, which is enough for the sets that these tests exclude.
    tails = [bytes([first]) + b"\x80" * more for more in range(3) for first in range(128, 192)]
    texts = (decoded(fragment + tail) or "" for tail in tails)
    return any(len(text) == 1 and text in chars for text in texts)


def decoded(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def cost_of_prefix(automaton, data):
    """The least cost of a path that writes these bytes; infinity if no answer starts so."""
    whole = next(n for n in range(len(data), -1, -1) if decoded(data[:n]) is not None)
    frontier, rest = read(automaton, {automaton.start: 0.0}, data[:whole].decode()), data[whole:]
    if not rest:
        return min(frontier.values(), default=math.inf)
    reached = closure(automaton, frontier).items()
    arcs = [(spent, arc) for state, spent in reached for arc in automaton.arcs(state)]
    costs = [spent + cost for spent, (chars, _, cost, _) in arcs if can_start(chars, rest)]
    return min(costs, default=math.inf)


def costs_by_definition(automaton, vocabulary, data, candidates):
    totals = {n: cost_of_prefix(automaton, data + vocabulary.token_bytes[n]) for n in candidates}
    if (text := decoded(data)) is not None and accepts(automaton, text):
        totals |= dict.fromkeys(vocabulary.stop_ids, cost_of(parse(automaton, text)))
    so_far = cost_of_prefix(automaton, data.decode(errors="ignore").encode())
    return {token: total - so_far for token, total in totals.items() if total < math.inf}


def assert_random_walk(indexes, candidates, chance):
    automaton, vocabulary = indexes[0].automaton, indexes[0].vocabulary
    positions, data = [index.start for index in indexes], b""
    for _ in range(10):
        expected = costs_by_definition(automaton, vocabulary, data, candidates)
        assert indexes[0].costs(positions[0]) == pytest.approx(expected)
        tried = [*chance.sample(candidates, 8), *vocabulary.stop_ids, len(vocabulary), -1]
        onward = sorted(expected.keys() - {*vocabulary.stop_ids})
        for index, position in zip(indexes, positions, strict=True):
            assert set(index.allowed(position)) == expected.keys()
            assert all((index.advance(position, n) is not None) == (n in onward) for n in tried)
        if not onward:
            assert expected, "a dead end"
            return
        token = chance.choice(onward)
        positions = [index.advance(at, token) for index, at in zip(indexes, positions, strict=True)]
        data += vocabulary.token_bytes[token]


def fragments(chance):
    """Single bytes, and pieces of text cut anywhere, some of them twice."""
    data = "".join(chance.choices(ALPHABET + ";，", k=60)).encode()
    cuts = [(chance.randrange(len(data)), chance.randint(2, 8)) for _ in range(60)]
    return [data[at : at + size] for at, size in cuts] + BYTES


@settings(max_examples=30)
@given(automata, st.randoms(use_true_random=True))
def test_masks_and_costs_equal_their_definition_on_fragments_of_characters(automaton, chance):
    tokens = fragments(chance)
    vocabulary = Vocabulary(tokens, [len(tokens), len(tokens) + 2])
    indexes = [LazyIndex(automaton, vocabulary), OutlinesIndex(automaton, vocabulary)]
    assert_random_walk(indexes, range(len(tokens)), chance)


@cache
def possible_tokens(vocabulary):
    """A token with any other whole character is in none of the languages."""
    known = set("盗窃、侮辱尸体寻衅滋事合同诈骗上诉证据，张𪚥 A述实章𠮷龘的了取逃离猥亵;")
    tokens = enumerate(vocabulary.token_bytes)
    return [n for n, data in tokens if data and known.issuperset(data.decode(errors="ignore"))]


@pytest.mark.parametrize("language", LANGUAGES)
def test_masks_and_costs_equal_their_definition_on_real_vocabularies(vocabulary, language):
    indexes = [index(LANGUAGES[language], vocabulary) for index in (LazyIndex, OutlinesIndex)]
    assert_random_walk(indexes, possible_tokens(vocabulary), random.Random(0))


def writes(index, text):
    """Whether the masks let the text's tokens through, and then every stop."""
    position = index.start
    for token in index.vocabulary.encode(text):
        if token not in index.allowed(position):
            return False
        position = index.advance(position, token)
    return set(index.vocabulary.stop_ids) <= set(index.allowed(position))


both_indexes = pytest.mark.parametrize("index", [LazyIndex, OutlinesIndex])


@both_indexes
@pytest.mark.parametrize(
    "text",
    [
        "被告人张𪚥、龘某\ufffd",
        " A公司▁",
        "<|im_end|></s><reserved_106>{text}{{ x }}~~",
        "他说：“iPhone 15  Pro。”\t\u3000\r\n😀e\u0301",
    ],
    ids=["rare characters", "leading space", "control tokens", "spaces and normal forms"],
)
def test_any_text_can_be_copied_exactly(vocabulary, index, text):
    copying = index(Copy(text, RULES, [Lock(0, len(text), "all", sealed=True)]), vocabulary)
    assert writes(copying, text)
    assert not any(writes(copying, other) for other in (" " + text, text[1:], text[:-1]))


@both_indexes
def test_a_label_that_extends_another_is_reachable_in_either_order(vocabulary, index):
    labels = ["盗窃", "盗窃、侮辱尸体"]
    forward, backward = index(choice(labels), vocabulary), index(choice(labels[::-1]), vocabulary)
    assert all(writes(each, label) for each in (forward, backward) for label in labels)
    assert set(forward.allowed(forward.start)) == set(backward.allowed(backward.start))


@both_indexes
def test_thousands_of_labels_and_their_punctuation_are_never_spliced(index):
    odd = ["合同诈骗", "盗窃", "a(b", "[c]", "d.e", "f*", "g\\", "h;i"]
    labels = odd + [f"罪{n:04}" for n in range(0, 5000, 2)]
    built = index(choice(labels), Vocabulary(BYTES, [256]))
    assert all(writes(built, label) for label in labels[:10] + labels[::250])
    others = ["合同盗窃", "c", "dxe", "ff", "f", "h", "罪0001", ""]
    assert not any(writes(built, text) for text in others)


@both_indexes
def test_every_stop_is_allowed_where_the_answer_is_whole_and_nowhere_else(index):
    # One stop is an ordinary token, and one lies past the tokenizer's last.
    vocabulary = Vocabulary([b"a", b"b", b"ab", b""], [2, 3, 7])
    built = index(choice(["", "ab"]), vocabulary)
    after_a = built.advance(built.start, 0)
    assert set(built.allowed(built.start)) == {0, 2, 3, 7}
    assert set(built.allowed(after_a)) == {1}
    assert set(built.allowed(built.advance(after_a, 1))) == {2, 3, 7}


def test_a_first_byte_is_refused_once_all_its_characters_are_excluded():
    index = LazyIndex(Pattern("[^\u0800-\u0fff\ud000-\ud7ff\x80-\xbf]"), Vocabulary(BYTES, [256]))
    starts = {*range(0x80), *range(0xC2, 0xF5)} - {0xC2, 0xE0, 0xED}
    assert set(index.allowed(index.start)) == starts


def test_outlines_does_not_build_the_states_of_a_search_from_every_offset():
    start = time.process_time()
    assert writes(OutlinesIndex(Pattern("a[ab]{19}"), Vocabulary(BYTES, [256])), "a" * 20)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("regex", ["[^a]", "[^~]*", "~{0,3}", "[^\\x00-\\x7f]|~~a"])
def test_the_lead_that_outlines_is_given_never_shows(regex):
    vocabulary = Vocabulary([*BYTES, b"~~"], [257])
    indexes = [index(Pattern(regex), vocabulary) for index in (LazyIndex, OutlinesIndex)]
    assert_random_walk(indexes, range(257), random.Random(0))


def test_outlines_names_a_language_that_the_vocabulary_cannot_spell():
    with pytest.raises(GrammarError, match="cannot index"):
        OutlinesIndex(choice(["ab"]), Vocabulary([b"a"], [1]))


def test_an_ambiguous_language_is_not_walked_once_for_each_reading():
    vocabulary = Vocabulary([b"-" * n for n in range(1, 100)], [99])
    dashes = Selection(map(Option, ["-", "--", "---"]), separator="-", most=None, reuse=True)
    index = LazyIndex(dashes, vocabulary)
    assert len(index.allowed(index.start)) < 2000


def test_the_work_of_copying_is_linear_in_the_text():
    class Counted(Copy):
        calls = 0

        def arcs(self, state):
            self.calls += 1
            return super().arcs(state)

    def cost(repeats):
        copy = Counted("本院认为，" * repeats, RULES)
        tracemalloc.start()
        assert writes(LazyIndex(copy, vocabulary), copy.text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return copy.calls, peak

    vocabulary = Vocabulary(BYTES, [256])
    cost(1)
    assert all(long < 12 * short for short, long in zip(cost(5), cost(50), strict=True))


def test_memory_is_bounded_and_threads_get_right_masks_while_it_is_dropped(monkeypatch):
    monkeypatch.setattr(fans, "MOST_REMEMBERED", 500)
    vocabulary = Vocabulary(fragments(random.Random(0)), [400])
    candidates = [n for n, data in enumerate(vocabulary.token_bytes) if data]

    def walk(seed):
        chance = random.Random(seed)
        words = ["".join(chance.choices(ALPHABET, k=3)) for _ in range(4)]
        assert_random_walk([LazyIndex(choice(words), vocabulary)], candidates, chance)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(walk, range(8)))

    def held(fan):
        return sum(1 + held(onward) for onward in fan.steps.values())

    sizes = []
    for code in range(0x4E00, 0x5200):
        index = LazyIndex(choice([chr(code)]), vocabulary)
        index.allowed(index.start)
        sizes.append(held(vocabulary.fans.root(b"")))
    assert 0 < max(sizes) < 100
