"""The format of grammars/proofread.toml."""

import re
from functools import cache

from fcd_outlines.tasks.grammar import (
    GrammarExample,
    PromptSpec,
    Regex,
    Section,
    built_in,
    parse_toml,
)


class Costs(Section):
    sound: float
    near_sound: float
    shape: float
    same_strokes: float
    unrelated: float
    homophone: float
    insertion: float
    deletion: list[float]
    repetition: list[float]
    reordering: list[float]
    word: list[float]
    used_again: float
    already_a_word: float
    remembered: float


class ProofreadingSearch(Section):
    lead: str
    alphabet: Regex
    longest_piece: int
    gap: int
    lookahead: int
    explained: list[float]
    unexplained: float
    settled: float
    slack: float


class RankerSpec(Section):
    least_confidence: float
    least_for_a_query: float
    query: float
    caution: float
    characters_per_slip: int
    most_rarity: float
    swap_odds: float
    swap_usage: float
    masked_between: list[float]
    masked_rivals: int
    skimmed_from: float
    hoped_evidence: float


class SieveSpec(Section):
    least_place: list[float]
    traditional: float
    locked: float
    least: float
    per_character: float
    proposed: float
    habit: float
    commonest: float
    remembered: float
    least_sure: float
    beyond: float
    least_hope: float
    guesses_per_character: float


class Protected(Section):
    pattern: str
    reason: str
    sealed: bool = False


class Reasons(Section):
    sentence: str
    script: str
    glossary: str
    meaning: str
    crowded: str
    quotation: str
    swap: str
    doubtful: str
    names: dict[str, str]


class ProofreadingGrammar(Section):
    prompt: PromptSpec
    search: ProofreadingSearch
    costs: Costs
    unwritten: str
    reasons: Reasons
    terms: str
    ranker: RankerSpec
    sieve: SieveSpec
    #: Pieces that protected patterns share, written there as `{name}`.
    pieces: dict[str, str]
    protected: list[Protected]
    examples: list[GrammarExample]

    def compiled(self, pattern: str) -> re.Pattern[str]:
        return re.compile(re.sub(r"\{([a-z]+)\}", lambda name: self.pieces[name[1]], pattern))


@cache
def proofreading_grammar() -> ProofreadingGrammar:
    return parse_toml(ProofreadingGrammar, built_in("proofread.toml"), "proofread.toml")
