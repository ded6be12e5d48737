"""A model as tasks use it: problems in, outcomes out."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fcd_outlines.automata.compose import followed_by
from fcd_outlines.automata.paths import accepts, cheapest, parse, text_of
from fcd_outlines.automata.protocol import Automaton
from fcd_outlines.decoding.batches import Batcher, Load
from fcd_outlines.engines.engine import Engine
from fcd_outlines.errors import CaseError, ModelError, attempt, attempt_each, attempt_together
from fcd_outlines.generation.lattice import Lattice, guidance_for
from fcd_outlines.generation.requests import Guidance, TraceStep, Walk, Written
from fcd_outlines.generation.stepwise import LogitsForest, write_stepwise
from fcd_outlines.generation.trace import replay
from fcd_outlines.index.eager import OutlinesIndex
from fcd_outlines.index.lazy import LazyIndex
from fcd_outlines.search.draft import Draft, Outcome
from fcd_outlines.search.problem import Problem, Prompt
from fcd_outlines.search.reading import Reading
from fcd_outlines.search.search import prepare, search

if TYPE_CHECKING:
    from fcd_outlines.generation.processor import FidelityProcessor

Work = TypeVar("Work")
Answer = TypeVar("Answer")

_LONGEST_SHARED_INSTRUCTION = 1024
# Answers to one prompt, and their tokens.
_ANSWER_BATCH = (128, 1024)
# In nats. Where costs cannot be charged, a proposed detour that costs more is left out.
_DEAREST_UNCHARGED = 3.0
_CANNOT_SCORE = "the server cannot score given tokens: use the method guided"


class Decoder:
    """Safe to share between tasks and threads: one batch runs at a time.

    Each call gives an answer or a CaseError for each request, in order.
    """

    def __init__(self, engine: Engine, batch_size: int | None = None) -> None:
        self.engine = engine
        self.name, self.context, self.vocabulary = engine.name, engine.context, engine.vocabulary
        cases, tokens = engine.batch_limits
        self.batcher = Batcher(batch_size or cases, tokens)
        self._lock = threading.RLock()  # A long batch may pause for a short one.
        self._shared_index = lru_cache(maxsize=4)(self._index_in_full)

    @property
    def signature(self) -> str:
        return self.engine.signature

    @property
    def methods(self) -> list[str]:
        """Those that the engine can run, the best first."""
        engine = self.engine
        return ["weighted"] * engine.scores + ["guided"] + ["paper"] * engine.has_logits

    def search(self, problems: Sequence[Problem]) -> list[Outcome | CaseError]:
        """Score each draft's detours, and take those that pay."""
        if not self.engine.scores:
            return [CaseError(_CANNOT_SCORE) for _ in problems]
        write = self._walk_open_wordings if self.engine.has_logits else self._guide_open_wordings
        drafted = self._drafted(problems, write)
        loads = attempt_each(self._reading, drafted)
        outcomes = iter(self._run(self._search, [each for each in loads if isinstance(each, Load)]))
        return [next(outcomes) if isinstance(each, Load) else each for each in loads]

    def guide(self, problems: Sequence[Problem]) -> list[Outcome | CaseError]:
        """Have Outlines write each answer, within the problem's cheap paths."""
        drafted = self._drafted(problems, self._guide_open_wordings)
        if not self.engine.has_logits:
            drafted = attempt_each(_for_no_costs, drafted)
        return attempt_together(self._guide, attempt_each(Lattice, drafted))

    def generate(self, guidances: Sequence[Guidance]) -> list[str | CaseError]:
        return self._run(self._generate, attempt_each(self._guidance_load, guidances))

    def walk(self, walks: Sequence[Walk]) -> list[Written | CaseError]:
        loads = attempt_each(lambda walk: self._load(walk, walk.prompt, 1), walks)
        return self._run(self._walk, loads)

    def write_freely(self, prompts: Sequence[Prompt], most_tokens: int) -> list[str | CaseError]:
        """What the model writes with no constraint, greedily."""
        write = partial(self.engine.generator([]).batch, max_new_tokens=most_tokens)
        loads = attempt_each(lambda prompt: self._load(prompt, prompt, most_tokens), prompts)
        return self._run(lambda batch: write([load.work for load in batch]), loads)

    def log_likelihoods(
        self, prompt: Prompt, answers: Sequence[str], alphabet: str | None = None
    ) -> list[float]:
        """To an engine that cannot score, all answers are alike."""
        if not self.engine.scores:
            return [0.0] * len(answers)
        encoded = [self.vocabulary.encode(answer) for answer in answers]
        asked = self._load(list[int](), prompt, max(map(len, encoded), default=0), alphabet)
        loads = [replace(asked, work=tokens, size=len(tokens)) for tokens in encoded]
        with self._lock:
            totals = Batcher(*_ANSWER_BATCH).run(loads, self._score)
        for total in totals:
            if isinstance(total, CaseError):
                raise total
        return cast(list[float], totals)

    def trace(self, prompt: Prompt, automaton: Automaton, answer: str) -> list[TraceStep]:
        if not accepts(automaton, answer):
            raise CaseError("the answer is outside the case's language")
        load = self._load(None, prompt, len(self.vocabulary.encode(answer)))
        with self._lock:
            return replay(self._logits([load]), LazyIndex(automaton, self.vocabulary), answer)

    def generator(self, guidance: Guidance) -> Any:
        return self.engine.generator([guidance])

    def processor(self, automata: Sequence[Automaton], **options: bool) -> "FidelityProcessor":
        from fcd_outlines.generation.processor import constrain  # Outlines is slow to import.

        self._require_logits("a logits processor")
        return constrain(self.vocabulary, automata, **options)

    def refuse_oversized(self, text: str) -> None:
        """Refuse a text that is far past the context, without reading all of it."""
        tokens = 0
        for end in range(self.context, len(text), self.context):
            tokens += len(self.vocabulary.encode(text[end - self.context : end]))
            if tokens > 2 * self.context:
                self.engine.check_length(tokens, "over ")

    @staticmethod
    def _drafted(
        problems: Sequence[Problem], write: Callable[[list[Problem]], Sequence[str | CaseError]]
    ) -> list[Problem | CaseError]:
        """The problems, with drafts from `write` for those whose wording is open."""
        wordings = iter(write([problem for problem in problems if problem.open_ended]))
        drafted: list[Problem | CaseError] = list(problems)
        for number, problem in enumerate(problems):
            if not problem.open_ended:
                continue
            if isinstance(wording := next(wordings), CaseError):
                drafted[number] = wording
            else:
                draft = Draft(problem.automaton, parse(problem.automaton, wording) or [])
                drafted[number] = replace(problem, draft=draft)
        return drafted

    def _walk_open_wordings(self, problems: Sequence[Problem]) -> list[str | CaseError]:
        walks = [Walk(p.prompt, p.automaton, with_costs=True, ending=p.ending) for p in problems]
        return attempt_each(lambda written: written.answer, self.walk(walks))

    def _guide_open_wordings(self, problems: Sequence[Problem]) -> list[str | CaseError]:
        return self.generate([*map(guidance_for, problems)])

    def _reading(self, problem: Problem) -> Load[Reading] | Outcome:
        draft = problem.first_draft()
        reading = prepare(problem, draft, self.vocabulary)
        # Also where the model has no say, so that the limit does not depend on the answer.
        answer_tokens = len(reading.tokens if reading else draft.text)
        load = self._load(cast(Reading, reading), problem.prompt, answer_tokens, problem.alphabet)
        return load if reading else draft.outcome()

    def _guidance_load(self, guidance: Guidance) -> Load[Guidance]:
        answer = self.vocabulary.encode(text_of(cheapest(guidance.automaton)) + guidance.ending)
        load = self._load(guidance, guidance.prompt, len(answer) + 1)
        beams = guidance.beams if self.engine.has_logits else 1
        return replace(load, beams=beams)

    def _load(
        self, work: Work, prompt: Prompt, answer: int, alphabet: str | None = None
    ) -> Load[Work]:
        shared, rest = self.engine.prompt_tokens(prompt)
        size = len(shared) + len(rest) + answer
        self.engine.check_length(size)
        cut = _LONGEST_SHARED_INSTRUCTION
        return Load(work, tuple(shared[:cut]), shared[cut:] + rest, size, alphabet)

    def _run(
        self,
        run_batch: Callable[[Sequence[Load[Work]]], Sequence[Answer | CaseError]],
        loads: Sequence[Load[Work] | CaseError],
    ) -> list[Answer | CaseError]:
        with self._lock:
            return attempt_together(lambda sound: self.batcher.run(sound, run_batch), loads)

    def _search(self, batch: Sequence[Load[Reading]]) -> list[Outcome | CaseError]:
        first = batch[0]
        forest = self.engine.forest(first.shared, [load.own for load in batch], first.alphabet)
        readings = [load.work for load in batch]
        return search(forest, readings, self.engine.free_nodes, self.engine.rereads)

    def _guide(self, lattices: Sequence[Lattice]) -> list[Outcome | CaseError]:
        answers = self.generate([lattice.guidance() for lattice in lattices])
        return [
            attempt(lattice.outcome, answer)
            for lattice, answer in zip(lattices, answers, strict=True)
        ]

    def _generate(self, batch: Sequence[Load[Guidance]]) -> Sequence[str | CaseError]:
        return self.engine.write([load.work for load in batch])

    def _walk(self, batch: Sequence[Load[Walk]]) -> list[Written | CaseError]:
        walks = [load.work for load in batch]
        indexes = [
            self._shared_index(walk.automaton, walk.ending)
            if walk.shared
            else LazyIndex(followed_by(walk.automaton, walk.ending), self.vocabulary)
            for walk in walks
        ]
        return write_stepwise(self._logits(batch), walks, indexes, self.engine.check_length)

    def _index_in_full(self, automaton: Automaton, ending: str) -> OutlinesIndex:
        return OutlinesIndex(followed_by(automaton, ending), self.vocabulary)

    def _score(self, batch: Sequence[Load[list[int]]]) -> list[float]:
        forest = self.engine.forest(batch[0].shared, [batch[0].own], batch[0].alphabet)
        (tree,) = forest.trees
        places = [(tree, node) for load in batch for node in tree.add(tree.stem, load.work[:-1])]
        scores = iter(forest.log_probs(places, [token for load in batch for token in load.work]))
        return [sum(islice(scores, load.size)) for load in batch]

    def _logits(self, batch: Sequence[Load]) -> LogitsForest:
        self._require_logits("the paper's method or a trace")
        return cast(LogitsForest, self.engine.forest(batch[0].shared, [each.own for each in batch]))

    def _require_logits(self, purpose: str) -> None:
        if not self.engine.has_logits:
            raise ModelError(
                f"{purpose} needs all the model's logits, which no server gives. "
                "Run the model in this process, from its folder or its GGUF file"
            )


def _for_no_costs(problem: Problem) -> Problem:
    """A grammar alone makes every path free, so only those that cost next to nothing stay."""
    cheap = [d for d in problem.proposed or () if d.extra_cost - d.support < _DEAREST_UNCHARGED]
    return replace(problem, weight=0.0, proposed=cheap)
