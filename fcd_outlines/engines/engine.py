"""The seam between this library and whatever runs a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fcd_outlines.cache import Arrays, cached, digest
from fcd_outlines.errors import CaseError, InputError
from fcd_outlines.generation.requests import Guidance
from fcd_outlines.index.vocabulary import Vocabulary
from fcd_outlines.search.problem import Prompt
from fcd_outlines.search.scoring import Forest


class Frame(NamedTuple):
    """The control tokens around a prompt's text."""

    #: What plain text starts with.
    opening: list[int]
    #: What stands before and after the user's words; None for a base model.
    turn: tuple[list[int], list[int]] | None


class Engine(ABC):
    """tests/engines/test_contract.py holds each engine to this.

    When memory runs out, it raises MemoryError, or a RuntimeError that says so.
    """

    #: How many cases, and how many tokens in all, it is worth reading together.
    batch_limits = (16, 3072)
    #: It reads from left to right. Otherwise it is a `MaskedEngine`, which only proofreads.
    causal = True
    #: How many nodes take about as long to read as one does.
    free_nodes = 0
    #: It keeps nothing between passes, so each reads every text again from its start.
    rereads = False
    #: It tells how likely given tokens are, so it has a `forest`.
    scores = True
    #: It shows every logit. Without that, the paper's method and traces cannot run, a guidance's
    #: costs and beams are lost, and probabilities are among all tokens whatever the alphabet.
    has_logits = True
    #: Where it runs, as far as torch is concerned.
    device = "cpu"
    #: Its weights were narrowed to save memory, so a masked model beside it is narrowed too.
    saves_memory = False
    #: What the user should be told of what was found out about it, if anything.
    notice = ""

    def __init__(self, name: str, vocabulary: Vocabulary, context: int, frame: Frame) -> None:
        self.name, self.vocabulary, self.context, self.frame = name, vocabulary, context, frame
        self._instruction_tokens = lru_cache(maxsize=64)(vocabulary.encode)
        self.alphabet_tokens = lru_cache(maxsize=4)(self._alphabet_tokens)

    @property
    @abstractmethod
    def signature(self) -> str:
        """Equal for engines that score alike, wherever their weights are stored."""

    @abstractmethod
    def forest(
        self, shared: Sequence[int], prompts: Sequence[Sequence[int]], alphabet: str | None = None
    ) -> Forest:
        """A tree for each prompt, after the `shared` tokens. `alphabet` is as in `Problem`.

        It is a `LogitsForest` if the engine `has_logits`.
        """

    @abstractmethod
    def generator(self, guidances: Sequence[Guidance]) -> Any:
        """An `outlines.Generator` that holds one prompt to each guidance; with none, a free one.

        Prompts are strings or `Prompt`s. A held answer is exact and whole, or a CaseError is
        raised. A base model's free answer is its first line.
        """

    def write(self, guidances: Sequence[Guidance]) -> Sequence[str | CaseError]:
        """Each guidance's answer to its own prompt. One case's error may be raised for all."""
        return list(self.generator(guidances).batch([each.prompt for each in guidances]))

    def before_each_pass(self, call: Callable[[], None]) -> None:
        """Have it called between a forest's passes, if another forest may be read just then."""
        return

    def prompt_tokens(self, prompt: Prompt) -> tuple[list[int], list[int]]:
        """The tokens that cases share, and the rest. Only the frame holds control tokens."""
        encode = self.vocabulary.encode
        if prompt.chat and self.frame.turn:
            before, after = self.frame.turn
            rest = [*encode(prompt.case), *after, *encode(prompt.lead)]
        else:
            before = self.frame.opening
            lead = f"\n{prompt.lead}" if prompt.case else prompt.lead
            rest = encode(prompt.case + lead)
        shared = before + self._instruction_tokens(prompt.instruction)
        if not shared and not rest:
            shared = [self.vocabulary.stop_ids[0]]
        # The last token is each case's own, because its output starts the answer.
        return (shared, rest) if rest else (shared[:-1], shared[-1:])

    def check_length(self, tokens: int, qualifier: str = "") -> None:
        if tokens > self.context:
            raise CaseError(
                f"the case and its answer take {qualifier}{tokens:,} tokens, but {self.name} reads "
                f"at most {self.context:,}: shorten the text or use a model with a longer context"
            )

    def forest_for(self, prompts: Sequence[str | Prompt]) -> tuple[Forest, int]:
        """Also how many tokens the context has room for after the longest."""
        parts = [self.prompt_tokens(as_prompt(prompt)) for prompt in prompts]
        longest = max(len(shared + own) for shared, own in parts)
        self.check_length(longest + 1)
        shared = parts[0][0] if all(each == parts[0][0] for each, _ in parts) else []
        forest = self.forest(shared, [(each + own)[len(shared) :] for each, own in parts])
        return forest, self.context - longest

    def free_answer(self, tokens: Sequence[int]) -> tuple[str, bool]:
        """Its text, and whether that is over: a base model would go on with further examples."""
        known = [token for token in tokens if token < len(self.vocabulary)]
        text = self.vocabulary.decode(known).decode(errors="replace").lstrip()
        return (text, False) if self.frame.turn else (text.partition("\n")[0], "\n" in text)

    def _alphabet_tokens(self, alphabet: str) -> np.ndarray:
        """Those that it matches, those with part of a character, and the stops."""
        vocabulary = self.vocabulary

        def build() -> Arrays:
            fits = re.compile(f"(?:{alphabet}|\ufffd)+").fullmatch
            texts = (data.decode(errors="replace") for data in vocabulary.token_bytes)
            found = [token for token, text in enumerate(texts) if fits(text)]
            return {"ids": np.array([*found, *vocabulary.stop_ids])}

        return cached("alphabets", digest(1, vocabulary.signature, alphabet), build)["ids"]


def as_prompt(prompt: str | Prompt) -> Prompt:
    if not isinstance(prompt, str | Prompt):
        raise InputError("a prompt is a string, or what the task's `prompt` returns")
    return Prompt(prompt) if isinstance(prompt, str) else prompt


def best_of(totals: np.ndarray, count: int) -> list[tuple[int, float]]:
    """As `Forest.best_offers` gives them for one place."""
    best = np.argsort(-totals, kind="stable")[:count]
    return [(int(at), float(totals[at])) for at in best if totals[at] > -np.inf]
