"""A model as tasks use it: problems in, outcomes out."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import TypeVar, cast

import torch

from fcd_outlines.automata.choice import choice
from fcd_outlines.automata.compose import Concatenation
from fcd_outlines.automata.paths import accepts, cheapest, parse
from fcd_outlines.automata.protocol import Automaton
from fcd_outlines.decoding.batches import Batcher, Job
from fcd_outlines.decoding.draft import Draft
from fcd_outlines.decoding.forest import Forest
from fcd_outlines.decoding.free import generate_lines
from fcd_outlines.decoding.greedy import write_greedily
from fcd_outlines.decoding.model import LanguageModel
from fcd_outlines.decoding.problem import Outcome, Problem, Prompt, TraceStep, Walk, Written
from fcd_outlines.decoding.reading import Reading
from fcd_outlines.decoding.scorer import Scorer
from fcd_outlines.decoding.search import prepare, search
from fcd_outlines.decoding.trace import replay
from fcd_outlines.errors import CaseError, InputError, attempt
from fcd_outlines.index.eager import OutlinesIndex
from fcd_outlines.index.lazy import LazyIndex

Request = TypeVar("Request")
Work = TypeVar("Work")
Answer = TypeVar("Answer")

# Cases and tokens in a batch. A CPU gains nothing from more.
_CPU_BATCH = (16, 3072)
_ACCELERATOR_BATCH = (64, 32_768)
_LONGEST_SHARED_INSTRUCTION = 1024
# Answers to one prompt, and their tokens.
_ANSWER_BATCH = (128, 1024)


class Decoder:
    """Safe to share between tasks and threads: one batch runs at a time."""

    def __init__(self, model: LanguageModel, batch_size: int | None = None, fast: bool = True):
        if batch_size is not None and batch_size < 1:
            raise InputError("the batch size must be at least 1")
        self.model, self.scorer = model, Scorer(model, fast=fast)
        cases, tokens = _CPU_BATCH if model.device.type == "cpu" else _ACCELERATOR_BATCH
        # The plain path reads one sequence at a time, and keeps whole rows of logits.
        self.batcher = Batcher((batch_size or cases) if self.scorer.reader else 1, tokens)
        self._lock = threading.Lock()
        self._shared_index = lru_cache(maxsize=4)(OutlinesIndex)

    def search(self, problems: Sequence[Problem]) -> list[Outcome | CaseError]:
        walks = [
            Walk(p.prompt, Concatenation([p.automaton, choice([p.ending])]), with_costs=True)
            for p in problems
            if p.open_ended
        ]
        written = iter(self.walk(walks))

        def plan(problem: Problem) -> Job[Reading] | Outcome:
            if not problem.open_ended:
                draft = Draft(problem.automaton, problem.draft or cheapest(problem.automaton))
            elif isinstance(wording := next(written), CaseError):
                raise wording
            else:
                answer = wording.answer.removesuffix(problem.ending)
                draft = Draft(problem.automaton, parse(problem.automaton, answer) or [])
            reading = prepare(problem, draft, self.model.vocabulary)
            # Also where the model has no say, so that the limit does not depend on the answer.
            answer_tokens = len(reading.tokens if reading else draft.text)
            job = self._job(reading, problem.prompt, answer_tokens, problem.alphabet)
            return draft.outcome() if reading is None else job

        return self._run(problems, plan, search)

    def walk(self, walks: Sequence[Walk]) -> list[Written | CaseError]:
        def write(forest: Forest, batch: Sequence[Walk]) -> list[Written | CaseError]:
            vocabulary = self.model.vocabulary
            indexes = [
                (self._shared_index if walk.shared else LazyIndex)(walk.automaton, vocabulary)
                for walk in batch
            ]
            return write_greedily(self.model, forest, batch, indexes)

        return self._run(walks, lambda walk: self._job(walk, walk.prompt, 1), write)

    def log_likelihoods(
        self, prompt: Prompt, answers: Sequence[str], alphabet: str | None = None
    ) -> list[float]:
        def score(batch: Sequence[Job[list[int]]]) -> list[float]:
            forest = Forest(self.scorer, asked.shared, [asked.own], alphabet)
            (tree,) = forest.trees
            places = [(tree, node) for job in batch for node in tree.add(tree.stem, job.work[:-1])]
            scores = iter(forest.log_probs(places, [token for job in batch for token in job.work]))
            return [sum(islice(scores, job.size)) for job in batch]

        encoded = [self.model.vocabulary.encode(answer) for answer in answers]
        asked = self._job([], prompt, max(map(len, encoded), default=0))
        jobs = [replace(asked, work=tokens, size=len(tokens)) for tokens in encoded]
        with self._lock, torch.inference_mode():
            totals = Batcher(*_ANSWER_BATCH).run(jobs, score)
        for total in totals:
            if isinstance(total, CaseError):
                raise total
        return cast(list[float], totals)

    def trace(self, prompt: Prompt, automaton: Automaton, answer: str) -> list[TraceStep]:
        if not accepts(automaton, answer):
            raise CaseError("the answer is outside the case's language")
        job = self._job(None, prompt, len(self.model.vocabulary.encode(answer)))
        index = LazyIndex(automaton, self.model.vocabulary)
        with self._lock, torch.inference_mode():
            return replay(Forest(self.scorer, job.shared, [job.own]), index, answer)

    def write_freely(self, prompts: Sequence[Prompt], most_tokens: int) -> list[str | CaseError]:
        """What the model writes with no constraint, greedily."""

        def write(batch: Sequence[Job[None]]) -> list[str]:
            return generate_lines(self.model, [[*j.shared, *j.own] for j in batch], most_tokens)

        return self._run_jobs(prompts, lambda prompt: self._job(None, prompt, most_tokens), write)

    def _job(self, work: Work, prompt: Prompt, answer: int, alphabet: str | None = None) -> Job:
        shared, rest = self.model.prompt_tokens(prompt)
        size = len(shared) + len(rest) + answer
        self.model.check_length(size)
        cut = _LONGEST_SHARED_INSTRUCTION
        return Job(work, tuple(shared[:cut]), shared[cut:] + rest, size, alphabet)

    def _run(
        self,
        requests: Sequence[Request],
        plan: Callable[[Request], Job[Work] | Answer],
        decode: Callable[[Forest, Sequence[Work]], Sequence[Answer | CaseError]],
    ) -> list[Answer | CaseError]:
        def run_batch(batch: Sequence[Job[Work]]) -> Sequence[Answer | CaseError]:
            prompts = [job.own for job in batch]
            forest = Forest(self.scorer, batch[0].shared, prompts, batch[0].alphabet)
            return decode(forest, [job.work for job in batch])

        return self._run_jobs(requests, plan, run_batch)

    def _run_jobs(
        self,
        requests: Sequence[Request],
        plan: Callable[[Request], Job[Work] | Answer],
        run_batch: Callable[[Sequence[Job[Work]]], Sequence[Answer | CaseError]],
    ) -> list[Answer | CaseError]:
        """Plan each request; those that need the model run in batches."""
        plans = [attempt(plan, request) for request in requests]
        with self._lock, torch.inference_mode():
            jobs = [planned for planned in plans if isinstance(planned, Job)]
            answers = iter(self.batcher.run(jobs, run_batch))
        return [next(answers) if isinstance(planned, Job) else planned for planned in plans]
