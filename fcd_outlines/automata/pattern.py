"""A user's regular expression as an automaton."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

from interegular.fsm import FSM

from fcd_outlines.automata.determinise import determinise
from fcd_outlines.automata.protocol import AllBut, Arc, Chars, State
from fcd_outlines.errors import GrammarError

MOST_CHARACTERS = 1_000_000
"""Listed by all its distinct character sets together."""


class Pattern:
    """What `re.fullmatch(regex, text, re.ASCII)` matches: `\\d`, `\\w` and `\\s` are ASCII."""

    def __init__(self, regex: str) -> None:
        self.regex = regex
        self.start: State = 0
        try:
            machine = determinise(regex)
            self._finals, self._arcs = machine.finals, _live_arcs(machine)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise GrammarError(f"cannot use the regular expression {regex!r}: {error}") from error
        if self.start not in self._arcs:
            raise GrammarError(f"the regular expression {regex!r} matches nothing")

    def is_final(self, state: State) -> bool:
        return state in self._finals

    def arcs(self, state: State) -> Sequence[Arc]:
        return self._arcs[state]


def _live_arcs(machine: FSM) -> dict[int, list[Arc]]:
    symbols, listed = machine.alphabet.by_transition, 0

    @cache
    def chars(keys: frozenset[int]) -> Chars:
        nonlocal listed
        inside = [span for key in keys for span in symbols[key]]
        outside = [span for key in symbols.keys() - keys for span in symbols[key]]
        shorter = min(inside, outside, key=lambda spans: sum(map(len, spans)))
        listed += sum(map(len, shorter))
        if listed > MOST_CHARACTERS:
            raise ValueError("its character classes are too large")
        members = frozenset(map(chr, chain(*shorter)))
        return members if shorter is inside else AllBut(members)

    live = _states_that_reach(machine.finals, machine.map)
    arcs: dict[int, list[Arc]] = {}
    for state in live:
        keys_to = defaultdict(list)
        for key, target in machine.map[state].items():
            if target in live:
                keys_to[target].append(key)
        arcs[state] = [(chars(frozenset(keys)), to, 0.0, None) for to, keys in keys_to.items()]
    return arcs


def _states_that_reach(finals: set[State], moves: dict[State, dict[Any, State]]) -> set[State]:
    sources = defaultdict(set)
    for state, targets in moves.items():
        for target in targets.values():
            sources[target].add(state)
    live, frontier = set(finals), list(finals)
    while frontier:
        found = sources[frontier.pop()] - live
        live |= found
        frontier += found
    return live
