"""A text, copied with small edits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fcd_outlines.automata.paths import Step
from fcd_outlines.automata.protocol import Arc, State, is_spelling, only, spell


class Writing(NamedTuple):
    """An edit that writes one of `chars`, and `then`, in place of the next `replaces` characters.

    A deletion's `chars` are `NOTHING`. A `reason` makes the edit a query.
    """

    chars: frozenset[str]
    cost: float
    kind: str
    reason: str = ""
    replaces: int = 1
    then: str = ""

    def writes(self, text: str) -> bool:
        return text[:1] in self.chars and text[1:] == self.then if self.chars else text == self.then


class Change(NamedTuple):
    """The mark of an edit to `text[start:end]`."""

    start: int
    end: int
    kind: str
    reason: str = ""


class Lock(NamedTuple):
    """Text that no edit may touch. Nothing may be inserted beside it either, if it is `sealed`."""

    start: int
    end: int
    reason: str
    sealed: bool = False

    def moved(self, by: int) -> "Lock":
        return Lock(self.start + by, self.end + by, self.reason, self.sealed)


class EditRules(NamedTuple):
    #: The edits that start at an offset of a text. None reaches past its end.
    edits: Callable[[str, int], Iterable[Writing]]
    #: Characters copied after every edit, so that edits cannot add up to a rewrite.
    gap: int = 0


class Copy:
    """`text` with any of the edits that `rules` and `locks` allow.

    A state is the offset reached in `text`.
    """

    def __init__(
        self,
        text: str,
        rules: EditRules,
        locks: Iterable[Lock] = (),
    ) -> None:
        self.text, self.rules = text, rules
        self.locks = list(locks)
        self.start: State = 0
        #: By offset, why a character may not change, and why nothing may be inserted before it.
        self.locked_chars: dict[int, str] = {}
        self.locked_gaps: dict[int, str] = {}
        for start, end, reason, sealed in reversed(self.locks):
            self.locked_chars |= dict.fromkeys(range(start, end), reason)
            self.locked_gaps |= dict.fromkeys(range(start + 1 - sealed, end + sealed), reason)
        self._arcs: dict[State, list[Arc]] = {}

    def is_final(self, state: State) -> bool:
        return bool(state == len(self.text))

    def arcs(self, state: State) -> Sequence[Arc]:
        arcs = self._arcs.get(state)
        if arcs is None:
            arcs = self._arcs[state] = [spell(*state)] if is_spelling(state) else self._from(state)
        return arcs

    def unchanged(self) -> list[Step]:
        """The cheapest path, without the work of listing every edit beside it."""
        return [Step(char, offset, 0.0, None) for offset, char in enumerate(self.text, 1)]

    def allows(self, edits: Iterable[tuple[int, int, str]]) -> bool:
        """Whether a path makes these edits, each `(start, end, after)`, and copies the rest.

        Unlike `accepts`, it lists edits only where these are.
        """
        reached = 0
        for start, end, after in edits:
            if not reached <= start < len(self.text) or not any(
                each.replaces == end - start and each.writes(after) for each in self.edits_at(start)
            ):
                return False
            reached = end + self.rules.gap
        return True

    def edits_at(self, at: int) -> Iterator[Writing]:
        for writing in self.rules.edits(self.text, at):
            if not writing.reason and not self.locked(at, at + writing.replaces):
                yield writing

    def _from(self, at: int) -> list[Arc]:
        text, gap = self.text, self.rules.gap
        if at == len(text):
            return []
        arcs: list[Arc] = [(only(text[at]), at + 1, 0.0, None)]
        for chars, cost, kind, _, replaces, then in self.edits_at(at):
            end = at + replaces
            copied = text[end : end + gap]
            resume = end + len(copied)
            target = (then + copied, resume) if then or copied else resume
            arcs.append((chars, target, cost, Change(at, end, kind)))
        return arcs

    def locked(self, start: int, end: int) -> str:
        """Why `text[start:end]` may not be replaced, if it may not."""
        if start == end:
            return self.locked_gaps.get(start, "")
        for offset in range(start, end):
            if offset in self.locked_chars:
                return self.locked_chars[offset]
        return ""
