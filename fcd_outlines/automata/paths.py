"""Reading text with an automaton, and finding its cheapest paths."""

import heapq
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

from fcd_outlines.automata.protocol import Automaton, Mark, State, any_of, cost_ahead, nothing_ahead

Node = TypeVar("Node", bound=Hashable)
Move = TypeVar("Move")

Frontier = Mapping[State, float]
"""The states that a text can lead to, each with its cheapest cost."""


class Step(NamedTuple):
    """An arc that was taken. `char` is empty where it writes nothing."""

    char: str
    target: State
    cost: float
    mark: Mark


def text_of(path: Iterable[Step]) -> str:
    return "".join([step.char for step in path])


def marks_of(path: Iterable[Step]) -> tuple[Mark, ...]:
    return tuple([step.mark for step in path if step.mark is not None])


def cost_of(path: Iterable[Step]) -> float:
    return sum([step.cost for step in path])


def shortest(
    start: Node,
    moves: Callable[[Node], Iterable[tuple[Node, float, Move]]],
    is_goal: Callable[[Node], bool],
    ahead: Callable[[Node], float] = nothing_ahead,
) -> list[Move] | None:
    """A* on a graph that is expanded on demand. Ties go to less `ahead`, then to earlier moves."""
    order = count()
    queue: list[tuple[float, float, int, float, Node, tuple | None]] = [(0, 0, 0, 0, start, None)]
    settled = set()
    while queue:
        _, _, _, cost, node, trail = heapq.heappop(queue)
        if node in settled:
            continue
        if is_goal(node):
            return unwind(trail)
        settled.add(node)
        for target, price, move in moves(node):
            spent, rest = cost + price, ahead(target)
            # Rounded, so that the same items in another order tie.
            bound = round(spent + rest, 9)
            heapq.heappush(queue, (bound, rest, next(order), spent, target, (move, trail)))
    return None


def unwind(trail: tuple | None) -> list:
    """The list that nested `(last, earlier)` pairs stand for."""
    moves = []
    while trail:
        move, trail = trail
        moves.append(move)
    return moves[::-1]


def cheapest_from(
    automaton: Automaton, state: State, is_goal: Callable[[State], bool]
) -> list[Step] | None:
    def moves(state: State) -> list[tuple[State, float, tuple]]:
        return [(arc[1], arc[2], arc) for arc in automaton.arcs(state)]

    arcs = shortest(state, moves, is_goal, cost_ahead(automaton))
    return None if arcs is None else [Step(any_of(chars), *rest) for chars, *rest in arcs]


def cheapest(automaton: Automaton) -> list[Step]:
    """The best answer by costs alone."""
    path = cheapest_from(automaton, automaton.start, automaton.is_final)
    assert path is not None, "every state reaches a final one"
    return path


def parse(automaton: Automaton, text: str) -> list[Step] | None:
    """The cheapest path that writes exactly `text`, if there is one."""

    def moves(node: tuple[State, int]) -> Iterator[tuple[tuple[State, int], float, Step]]:
        state, offset = node
        char = text[offset : offset + 1]
        for chars, target, cost, mark in automaton.arcs(state):
            if not chars:
                yield (target, offset), cost, Step("", target, cost, mark)
            elif char and char in chars:
                yield (target, offset + 1), cost, Step(char, target, cost, mark)

    def is_goal(node: tuple[State, int]) -> bool:
        return node[1] == len(text) and automaton.is_final(node[0])

    return shortest((automaton.start, 0), moves, is_goal)


def accepts(automaton: Automaton, text: str) -> bool:
    return parse(automaton, text) is not None


def closure(automaton: Automaton, frontier: Frontier) -> Frontier:
    """The frontier with all that it reaches without writing."""
    reached, waiting = dict(frontier), list(frontier)
    while waiting:
        state = waiting.pop()
        for chars, target, cost, _ in automaton.arcs(state):
            if not chars and reached[state] + cost < reached.get(target, math.inf):
                reached[target] = reached[state] + cost
                waiting.append(target)
    return reached


def read(automaton: Automaton, frontier: Frontier, text: Sequence[str]) -> Frontier:
    """Where writing `text` leads; empty if it leaves the language. The result is not closed."""
    arcs = automaton.arcs
    for char in text:
        reached: dict[State, float] = {}
        best, waiting = dict(frontier), list(frontier)
        for state in waiting:
            spent = best[state]
            for chars, target, cost, _ in arcs(state):
                if char in chars:
                    if spent + cost < reached.get(target, math.inf):
                        reached[target] = spent + cost
                elif not chars and spent + cost < best.get(target, math.inf):
                    best[target] = spent + cost
                    waiting.append(target)
        frontier = reached
    return frontier


def forced_text(automaton: Automaton, frontier: Frontier) -> str:
    """What every accepted continuation starts with."""
    forced: list[str] = []
    while True:
        frontier = closure(automaton, frontier)
        choices = {arc[0] for state in frontier for arc in automaton.arcs(state) if arc[0]}
        if len(choices) != 1 or any(map(automaton.is_final, frontier)):
            return "".join(forced)
        (chars,) = choices
        if len(chars) > 1:
            return "".join(forced)
        forced.append(any_of(chars))
        frontier = read(automaton, frontier, forced[-1])
