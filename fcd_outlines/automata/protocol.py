"""What an automaton is. Everything else in the library is written against these three members."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

State = Any
"""Immutable and hashable. Every state that can be reached can also reach a final one."""

Mark = Hashable
"""What taking an arc means to the task: a label chosen, a span quoted, an edit made."""


@dataclass(frozen=True)
class AllBut:
    """Every character except these."""

    excluded: frozenset[str]

    def __contains__(self, char: str) -> bool:
        return char not in self.excluded

    def __rand__(self, chars: frozenset[str]) -> frozenset[str]:
        return chars - self.excluded

    def __len__(self) -> int:
        return 0x110000 - len(self.excluded)


Chars = frozenset[str] | AllBut

NOTHING: frozenset[str] = frozenset()

Arc = tuple[Chars, State, float, Mark]
"""Write one of the characters and go to the state, at a cost in nats, leaving a mark or None.

An arc over `NOTHING` writes nothing; such arcs form no cycle. Costs are never negative.
Arcs are plain tuples because masks are made of little else.
"""


class Automaton(Hashable, Protocol):
    """A weighted language. It need not be deterministic: an answer costs its cheapest path."""

    @property
    def start(self) -> State: ...

    def arcs(self, state: State) -> Sequence[Arc]: ...

    def is_final(self, state: State) -> bool: ...


def cost_ahead(automaton: Automaton) -> Callable[[State], float]:
    """A lower bound on what finishing costs from a state. No arc lowers it by more than it costs.

    An automaton with too many states to search blindly gives one, as its method `cost_ahead`.
    To break ties, it may be too high by a negligible part.
    """
    return getattr(automaton, "cost_ahead", nothing_ahead)


def nothing_ahead(state: State) -> float:
    return 0.0


@lru_cache(maxsize=1 << 15)
def only(char: str) -> frozenset[str]:
    return frozenset(char)


def spell(text: str, then: State, cost: float = 0.0, mark: Mark = None) -> Arc:
    """The first arc of a chain that writes `text` and ends in `then`.

    The chain's states are `(text still owed, then)`. An automaton that spells has no other
    state that starts with a string, and answers `arcs` for these with `spell(*state)`.
    """
    return only(text[:1]), (text[1:], then) if len(text) > 1 else then, cost, mark


def is_spelling(state: State) -> bool:
    return type(state) is tuple and type(state[0]) is str


def any_of(chars: Chars) -> str:
    """One member, the same on every run; empty for `NOTHING`."""
    if isinstance(chars, AllBut):
        printable: Iterable[str] = map(chr, range(0x20, 0xD800))
        return next(char for char in printable if char in chars)
    return min(chars, default="")
