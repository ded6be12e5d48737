"""The index that outlines-core builds in full, for languages that many cases share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import outlines_core

from fcd_outlines.automata.graph import Graph, explore
from fcd_outlines.automata.protocol import Arc, Automaton
from fcd_outlines.automata.regex import to_regex
from fcd_outlines.errors import GrammarError
from fcd_outlines.index.lazy import LazyIndex
from fcd_outlines.index.vocabulary import Vocabulary

# outlines-core is given `(lead(language)$)?`, and starts after a token that writes the lead.
# Without `$`, a name that extends another is dropped from the language. Without the lead, `$`
# is refused in a language that holds the empty text. Without `?`, a match is also sought from
# every later offset, in states that are never used and can be exponentially many.
# The lead has two bytes, because outlines-core drops a token that ends just after the empty match:
# it would drop a shorter lead, and other tokens could get stuck inside a longer one.
_LEAD = "~~"


class OutlinesIndex:
    """Knows no costs. A position is a state of outlines-core's automaton over tokens."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self.automaton, self.vocabulary = automaton, vocabulary
        self._stop = vocabulary.stop_ids[0]
        numbered = _Numbered(explore(automaton))
        self._lead = len(vocabulary)
        ids_by_bytes = defaultdict(list, {_LEAD.encode(): [self._lead]})
        for token in _usable_tokens(numbered, vocabulary):
            ids_by_bytes[vocabulary.token_bytes[token]].append(token)
        regex = f"(?:{_LEAD}(?:{to_regex(numbered)})$)?"
        try:
            self._index = outlines_core.Index(
                regex, outlines_core.Vocabulary(self._stop, dict(ids_by_bytes))
            )
        except ValueError as error:
            raise GrammarError(f"Outlines cannot index this language: {error}"[:300]) from error
        self.start = self._index.get_next_state(self._index.get_initial_state(), self._lead)

    def allowed(self, position: int) -> Sequence[int]:
        ids = self._index.get_allowed_tokens(position) or []
        if self._lead in ids:
            ids.remove(self._lead)
        if self._index.is_final_state(position):
            ids.extend(self.vocabulary.stop_ids[1:])
        return ids

    def costs(self, position: int) -> Mapping[int, float]:
        return dict.fromkeys(self.allowed(position), 0.0)

    def advance(self, position: int, token: int) -> int | None:
        if token == self._stop or not 0 <= token < self._lead:
            return None
        return self._index.get_next_state(position, token)


class _Numbered:
    """A graph as an automaton, whose arcs are not worked out a second time."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.start = graph, 0

    def arcs(self, state: int) -> Sequence[Arc]:
        return self.graph.arcs[state]

    def is_final(self, state: int) -> bool:
        return state in self.graph.finals


def _usable_tokens(numbered: _Numbered, vocabulary: Vocabulary) -> set[int]:
    """The tokens that fit anywhere in the language: Outlines tries each token at every state."""
    anywhere = dict.fromkeys(range(len(numbered.graph.arcs)), 0.0)
    reaches, _ = LazyIndex(numbered, vocabulary).walk((anywhere, b""))
    fans = {reach[0] for reach in reaches}
    return set(vocabulary.trie.continuations).union(*(fan.ids for fan in fans))
