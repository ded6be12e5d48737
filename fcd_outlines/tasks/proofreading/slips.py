"""Which edits proofreading may make at each place of a text, and what they cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from sys import intern

from rapidfuzz.distance import Levenshtein

from fcd_outlines.automata.edits import EditRules, Writing
from fcd_outlines.automata.protocol import NOTHING, only
from fcd_outlines.chinese.dictionary import COMMON, NO_WORD, RARE, dictionary
from fcd_outlines.chinese.pairs import pairs
from fcd_outlines.chinese.script import in_simplified, in_traditional, is_han
from fcd_outlines.chinese.similarity import characters
from fcd_outlines.tasks.proofreading.grammar import ProofreadingGrammar

Remembered = Mapping[str, Mapping[str, float]]
"""For a mistyped character, what was meant, with minus the log of how often that slip is made."""

CHEAPEST = 1.0
# Amounts are written so on purpose, though any model would rather read 四 than 肆.
CAPITALS = "壹贰叁肆伍陆柒捌玖拾佰仟"
SWAPS = ((1, 1), (1, 2), (2, 1), (2, 2))
# How far away a pair of characters may stand to count as used again.
_NEARBY = 200


def counted_slips(corrections: Iterable[tuple[str, str]]) -> Counter[str]:
    """Each as the mistyped character and then the one that was meant."""
    return Counter(
        source[step.src_pos] + target[step.dest_pos]
        for source, target in corrections
        for step in Levenshtein.editops(source, target)
        if step.tag == "replace" and is_han(source[step.src_pos])
    )


def remembered_slips(corrections: Sequence[tuple[str, str]]) -> Remembered:
    meant = Counter("".join(target for _, target in corrections))
    table: dict[str, dict[str, float]] = defaultdict(dict)
    for slip, count in counted_slips(corrections).items():
        table[slip[0]][slip[1]] = -math.log(count / (meant[slip[1]] + 1))
    return dict(table)


def recurs(text: str, end: int) -> bool:
    """Whether the pair of Chinese characters that ends with `text[end]` stands again nearby."""
    pair = text[max(end - 1, 0) : end + 1]
    again = len(pair) == 2 and text.count(pair, max(end - _NEARBY, 0), end + _NEARBY) > 1
    return again and all(map(is_han, pair))


def _alphabet(traditional: bool) -> frozenset[str]:
    return frozenset(filter(in_traditional if traditional else in_simplified, characters().common))


def paper_rules(grammar: ProofreadingGrammar, traditional: bool) -> EditRules:
    """Any character for any other, and nothing else: similarity only chooses among them."""
    writings = [Writing(_alphabet(traditional) - set(grammar.unwritten), 0.0, "substitution")]
    return EditRules(lambda text, at: writings if is_han(text[at]) else ())


def _remembering(find: Callable[..., Iterable[Writing]]) -> Callable[..., list[Writing]]:
    return lru_cache(maxsize=8192)(lambda *context: list(find(*context)))


class Slips:
    """An edit costs less the likelier the slip that it undoes, and if it completes a word.

    `caution` is added to the cost of every edit.
    """

    def __init__(
        self, grammar: ProofreadingGrammar, traditional: bool, caution: float, slips: Remembered
    ) -> None:
        self.costs, self.caution, self.remembered = grammar.costs, caution, slips
        self._table, self._words = characters(), dictionary()
        self.alphabet, self.unwritten = _alphabet(traditional), frozenset(grammar.unwritten)
        self.traditional = traditional
        self._meaning = grammar.reasons.meaning
        # Remembered, also so that the index meets the same large sets again and not copies.
        self._partners = lru_cache(maxsize=4096)(self._find_partners)
        self.lookalikes = lru_cache(maxsize=4096)(self._find_lookalikes)
        self._completions = lru_cache(maxsize=1024)(self._find_completions)
        self._insertions = _remembering(self._find_insertions)
        self._homophones = _remembering(self._find_homophones)
        self._split = lru_cache(maxsize=8192)(self._split_off_unwritten)

    def edits(self, text: str, at: int) -> Iterator[Writing]:
        left, char, right = text[max(at - 1, 0) : at], text[at], text[at + 1 : at + 2]
        if not (is_han(left) or is_han(char)):
            return
        extras = self._surcharges(text, at)
        # The commonest come first, and the dearest to list last, since a caller may stop early.
        if editable := is_han(char) and char not in CAPITALS:
            yield from self._substitutions(left, char, right, extras[1])
            yield from self._rearrangements(text, at, extras)
        yield from self._insertions(left, char, extras[0])
        if editable and is_han(right):
            yield from self._homophones(char, right, extras[2])

    def _find_insertions(self, left: str, right: str, extra: float) -> Iterator[Writing]:
        for chars, tier in [*self._partners_between(left, right), (self.alphabet, NO_WORD)]:
            yield from self._writings(chars, self.costs.insertion + extra, tier, "insertion", 0)

    def _substitutions(self, left: str, char: str, right: str, extra: float) -> Iterator[Writing]:
        costs, partners = self.costs, self._partners_between(left, right)
        old_tier = self._words.tier(left + char + right)
        for alike, cost, kind in self.lookalikes(char):
            # A rare word may be a variant of one that sounds like it, but not of one that looks so.
            if old_tier <= (COMMON if kind == "shape" else RARE):
                cost += costs.already_a_word
            for chars, tier in partners:
                yield from self._writings(alike & chars, cost + extra, tier, kind)
            yield from self._writings(alike, cost + extra, NO_WORD, kind)
        extra += costs.already_a_word * (old_tier != NO_WORD)
        for chars, tier in partners:
            yield from self._writings(chars, costs.unrelated + extra, tier, "substitution")
        for meant, cost in self.remembered.get(char, {}).items():
            tier, chars = self._words.tier(left + meant + right), only(meant) & self.alphabet
            cost += costs.remembered
            yield from self._writings(chars, cost, min(tier, RARE), "remembered")

    def _find_homophones(self, first: str, second: str, extra: float) -> Iterator[Writing]:
        """Words that sound like both characters: one slip of a pinyin keyboard, not two."""
        costs = self.costs
        for starts, start_cost, _ in self.lookalikes(first)[:2]:
            # With the character itself, the set is the same for all of one syllable.
            for tier, starts_by_ending in self._completions(starts | {first}):
                for endings, ending_cost, _ in self.lookalikes(second)[:2]:
                    cost = costs.homophone + extra + start_cost + ending_cost - 2 * costs.sound
                    for ending in sorted(starts_by_ending.keys() & endings):
                        chars = frozenset(starts_by_ending[ending]) - {first}
                        yield from self._writings(chars, cost, tier, "sound", 2, ending)

    def _rearrangements(self, text: str, at: int, extras: list[float]) -> Iterator[Writing]:
        costs, edits = self.costs, []
        for length in range(1, len(costs.repetition) + 1):
            end = at + length
            if text[at:end] in (text[end : end + length], text[max(at - length, 0) : at]):
                edits.append((end, "", costs.repetition[length - 1], "deletion", COMMON))
            elif length <= len(costs.deletion):
                edits.append(
                    (end, "", costs.deletion[length - 1] + extras[length], "deletion", RARE)
                )
        for first, second in SWAPS:
            middle, end = at + first, at + first + second
            cost = costs.reordering[first + second - 2]
            edits.append((end, text[middle:end] + text[at:middle], cost, "reordering", NO_WORD))
        for end, after, cost, kind, tier_if_seen in edits:
            if end <= len(text) and after != text[at:end] and all(map(is_han, text[at:end])):
                tier = self._words.tier(text[max(at - 1, 0) : at] + after + text[end : end + 1])
                # What is left around a surplus character is seldom one word, but has been seen.
                if not after and pairs().is_seen(text[max(at - 1, 0) : at] + text[end : end + 1]):
                    tier = min(tier, tier_if_seen)
                chars = only(after[0]) if after else NOTHING
                yield Writing(chars, self._price(cost, tier), kind, "", end - at, after[1:])

    def _surcharges(self, text: str, at: int) -> list[float]:
        """By the number of characters replaced. Wording that the writer uses again is meant."""
        ends = range(at, at + max(len(self.costs.deletion), 2) + 1)
        return [
            self.costs.used_again * again
            for again in accumulate((recurs(text, end) for end in ends), max)
        ]

    def _price(self, cost: float, tier: int) -> float:
        return max(cost + self.costs.word[tier] + self.caution, CHEAPEST)

    def _writings(
        self,
        chars: frozenset[str],
        cost: float,
        tier: int,
        kind: str,
        replaces: int = 1,
        then: str = "",
    ) -> list[Writing]:
        if not chars:
            return []
        price = self._price(cost, tier)
        return [Writing(some, price, kind, why, replaces, then) for some, why in self._split(chars)]

    def _split_off_unwritten(self, chars: frozenset[str]) -> list[tuple[frozenset[str], str]]:
        if chars.isdisjoint(self.unwritten):
            return [(chars, "")]
        halves = ((chars - self.unwritten, ""), (chars & self.unwritten, self._meaning))
        return [half for half in halves if half[0]]

    def _partners_between(self, left: str, right: str) -> list[tuple[frozenset[str], int]]:
        """The characters that make a word with either neighbour, by the word's tier."""
        return [*self._partners(left, True), *self._partners(right, False)]

    def _find_partners(self, char: str, after: bool) -> list[tuple[frozenset[str], int]]:
        find = self._words.after if after else self._words.before
        # Interned, or each of thousands of sets would hold its own copy of every character.
        sets = [(self.alphabet.intersection(map(intern, find(char, t))), t) for t in (COMMON, RARE)]
        return [(chars, tier) for chars, tier in sets if chars]

    def _find_completions(self, starts: frozenset[str]) -> list[tuple[int, dict[str, str]]]:
        """By tier, the characters that end a word, each with those of `starts` that begin it."""
        tables = [(tier, defaultdict[str, str](str)) for tier in (COMMON, RARE)]
        for tier, table in tables:
            for start in starts:
                for ending in self._words.after(start, tier):
                    if ending not in self.unwritten:
                        table[intern(ending)] += start
        return [(tier, dict(table)) for tier, table in tables]

    def _find_lookalikes(self, char: str) -> list[tuple[frozenset[str], float, str]]:
        table, costs, alphabet = self._table, self.costs, self.alphabet
        return [
            (alphabet & table.same_sound(char), costs.sound, "sound"),
            (alphabet & table.near_sound(char), costs.near_sound, "sound"),
            (alphabet & table.like_shape(char), costs.shape, "shape"),
            (alphabet & table.same_strokes(char), costs.same_strokes, "shape"),
        ]
