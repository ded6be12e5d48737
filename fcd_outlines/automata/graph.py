"""An automaton written out in full, for what needs all of it: exporting and drawing."""

from dataclasses import dataclass

from fcd_outlines.automata.protocol import Arc, Automaton
from fcd_outlines.errors import GrammarError

MOST_STATES = 60_000


@dataclass(frozen=True)
class Graph:
    """States are numbered from 0, the start, in the order in which they are first reached."""

    arcs: list[list[Arc]]
    finals: frozenset[int]


def explore(automaton: Automaton, most_states: int = MOST_STATES) -> Graph:
    numbers = {automaton.start: 0}
    states = [automaton.start]
    arcs: list[list[Arc]] = []
    for state in states:
        arcs.append([])
        for chars, target, cost, mark in automaton.arcs(state):
            if target not in numbers:
                numbers[target] = len(states)
                states.append(target)
            arcs[-1].append((chars, numbers[target], cost, mark))
        if len(states) > most_states:
            raise GrammarError(f"this language has more than {most_states:,} states")
    return Graph(arcs, frozenset(numbers[s] for s in states if automaton.is_final(s)))
