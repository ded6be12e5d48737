"""The constraint as a logits processor, for `outlines.Generator` and Transformers' `generate`."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from outlines.processors import OutlinesLogitsProcessor

from fcd_outlines.automata.choice import choice
from fcd_outlines.automata.compose import Concatenation
from fcd_outlines.automata.paths import read
from fcd_outlines.automata.protocol import Automaton
from fcd_outlines.decoding.masking import NAN_LOGITS, UNWRITABLE, Allowed, mask_logits
from fcd_outlines.decoding.model import LanguageModel
from fcd_outlines.errors import CaseError, InputError
from fcd_outlines.index.eager import OutlinesIndex
from fcd_outlines.index.lazy import LazyIndex
from fcd_outlines.index.protocol import Position, TokenIndex

_Tokens = tuple[int, ...]

_CUT_SHORT = "the token limit would end the answer early; raise max_new_tokens"


class FidelityProcessor(OutlinesLogitsProcessor):
    """Holds each prompt of a batch to its own index; one index serves any number of prompts.

    Positions are looked up by the tokens written, so beams may be reordered freely. It serves one
    generation at a time, and notices when `generate` begins the next; a loop of one's own calls
    `reset`. It raises CaseError rather than let a token limit cut an answer short.
    """

    def __init__(self, indexes: Sequence[TokenIndex], *, with_costs: bool = False) -> None:
        super().__init__("torch")
        self.indexes, self.with_costs = list(indexes), with_costs
        self._stops = self.indexes[0].vocabulary.stop_ids
        self.reset()

    def reset(self) -> None:
        self._prompts: torch.Tensor | None = None
        self._settings: Any = None
        self._positions: dict[tuple[int, _Tokens], Position] = {}

    @property
    def generation_options(self) -> dict[str, Any]:
        """Arguments for `generate` that undo what a model's own settings would do to an answer."""
        return {
            "eos_token_id": list(self._stops),
            "pad_token_id": self._stops[0],
            "repetition_penalty": 1.0,
            "no_repeat_ngram_size": 0,
            "min_length": 0,
            "max_new_tokens": 4096,
        }

    def process_logits(self, input_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        settings = _settings_of_running_generate()
        if settings is not self._settings or not self._continues(input_ids):
            self.reset()
            self._prompts, self._settings = input_ids.clone(), settings
        earlier, self._positions = self._positions, {}
        allowed = []
        for number, tokens in self._written(input_ids):
            position = self._positions[number, tokens] = self._position(number, tokens, earlier)
            allowed.append(self._allowed(self.indexes[number], position, tokens))
        is_last = settings is not None and input_ids.shape[1] + 1 >= settings.max_length
        if is_last and not set().union(*allowed).issubset(self._stops):
            raise CaseError(_CUT_SHORT)
        masked = mask_logits(logits, allowed)
        if masked.amax().isnan():
            raise CaseError(NAN_LOGITS)
        return masked

    def answers(self, sequences: torch.Tensor) -> list[str]:
        """The exact answers in `generate`'s output. Raises CaseError if one was cut short."""
        answers = []
        for number, tokens in self._written(sequences):
            index = self.indexes[number]
            length = next((at for at, token in enumerate(tokens) if token in self._stops), None)
            position = None if length is None else self._position(number, tokens[:length], {})
            if position is None or self._stops[0] not in index.allowed(position):
                raise CaseError("generation was stopped before the answer was complete")
            answer = index.vocabulary.decode(tokens[:length]).decode()
            answers.append(answer[isinstance(index.automaton, _AfterSpace) :])
        return answers

    def _continues(self, input_ids: torch.Tensor) -> bool:
        prompts = self._prompts
        return prompts is not None and torch.equal(input_ids[:, : prompts.shape[1]], prompts)

    def _written(self, sequences: torch.Tensor) -> list[tuple[int, _Tokens]]:
        """Each row's index, and its tokens after the prompt. A prompt's beams are adjacent."""
        rows_each, rest = divmod(len(sequences), len(self.indexes))
        if rest or self._prompts is None:
            raise InputError(f"this processor generates for {len(self.indexes)} prompts at a time")
        rows = sequences[:, self._prompts.shape[1] :].tolist()
        return [(row // rows_each, tuple(tokens)) for row, tokens in enumerate(rows)]

    def _position(
        self, number: int, tokens: _Tokens, earlier: dict[tuple[int, _Tokens], Position]
    ) -> Position | None:
        index = self.indexes[number]
        position = index.start
        if tokens and (number, tokens[:-1]) in earlier:
            position, tokens = earlier[number, tokens[:-1]], tokens[-1:]
        for token in tokens:
            position = None if position is None else index.advance(position, token)
        return position

    def _allowed(self, index: TokenIndex, position: Position | None, tokens: _Tokens) -> Allowed:
        if position is None:
            # Finished, or a beam that lost. If `generate` ignored one stop, it is offered another.
            return [stop for stop in self._stops if stop not in tokens] or self._stops
        allowed = index.costs(position) if self.with_costs else index.allowed(position)
        if not allowed:
            raise CaseError(UNWRITABLE)
        return allowed


def _settings_of_running_generate() -> Any:
    """Its `GenerationConfig`, which is a new object in each call; None outside `generate`.

    Neither Transformers nor Outlines tells a processor when a generation starts or must end, and
    Outlines returns text alone, so the call stack is the only place to learn either. The outermost
    call counts, because an assistant model has its own.
    """
    settings, frame = None, inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_qualname == "GenerationMixin.generate":
            settings = frame.f_locals["generation_config"]
    return settings


class _AfterSpace(Concatenation):
    """For tokenizers that drop the first space of what they decode: one more, to be dropped."""

    def __init__(self, automaton: Automaton) -> None:
        super().__init__([choice(" "), automaton])


def constrain(
    model: LanguageModel,
    automata: Sequence[Automaton],
    *,
    with_costs: bool = False,
    eager: bool = False,
) -> FidelityProcessor:
    if not automata:
        raise InputError("a processor needs at least one case")
    if eager and with_costs:
        raise InputError("Outlines' index knows no costs")
    vocabulary = model.vocabulary
    if model.tokenizer.decode(vocabulary.encode(" a")) == "a":
        automata = [
            _AfterSpace(each) if read(each, {each.start: 0.0}, " ") else each for each in automata
        ]
    index = OutlinesIndex if eager else LazyIndex
    return FidelityProcessor([index(each, vocabulary) for each in automata], with_costs=with_costs)
