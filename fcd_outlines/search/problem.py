"""What tasks ask of the search: text, costs and marks, but no tokens."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fcd_outlines.automata.paths import cheapest
from fcd_outlines.automata.protocol import Automaton, Mark
from fcd_outlines.search.draft import Detour, Draft


@dataclass(frozen=True)
class Prompt:
    """`instruction` and `case` make the user's turn, and `lead` opens the answer.

    The instruction is what many cases share, so the model reads it once. With `chat=False` the
    three are plain text even to a chat model.
    """

    instruction: str
    case: str = ""
    lead: str = ""
    chat: bool = True


@dataclass(frozen=True)
class Effort:
    """How many detours from the draft the search looks at, and how closely."""

    #: Detours that are tried for their low cost alone.
    cheap: int = 0
    #: Detours that are tried because the model likes their first token, at each place.
    suggested: int = 0
    #: Tokens after a detour that are scored with it.
    lookahead: int = 4
    #: Score a token or two at a time, dropping the detours that fall out of reach.
    prune: bool = False


@dataclass(frozen=True)
class Problem:
    """Find the answer with the best `weight` × evidence − cost.

    Evidence is the model's log-probability of the answer and `ending`, less the `baseline` of
    each of its marks: what the model would give that mark whatever the case.
    """

    prompt: Prompt
    automaton: Automaton
    effort: Effort = Effort()
    weight: float = 1.0
    #: The most evidence that one detour can have, so that costlier ones need no model.
    most_evidence: float = math.inf
    baseline: Callable[[Mark], float] | None = None
    ending: str = ""
    #: A regular expression for the tokens among which probabilities are normalised; or all.
    alphabet: str | None = None
    #: A right detour reads well: each nat by which it and the next two tokens surprise the model
    #: beyond `tolerance` takes `doubt` from its evidence.
    doubt: float = 0.0
    tolerance: float = 0.0
    #: The cheapest path, if it is known.
    draft: Draft | None = None
    #: More detours to try. Where they are given, even as none, the draft is always read.
    proposed: Sequence[Detour] | None = None
    #: The costs leave the answer's wording open, so the model writes the draft.
    open_ended: bool = False

    def first_draft(self) -> Draft:
        return self.draft or Draft(self.automaton, cheapest(self.automaton))

    def expected(self, detour: Detour) -> float:
        """The change in log-probability that a detour would bring whatever the case."""
        if self.baseline is None:
            return 0.0
        return sum(map(self.baseline, detour.marks)) - sum(map(self.baseline, detour.dropped_marks))
