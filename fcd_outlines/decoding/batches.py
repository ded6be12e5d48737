"""Running cases in batches of like length, which shrink when memory runs out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

import torch

from fcd_outlines.errors import CaseError

Work = TypeVar("Work")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Job(Generic[Work]):
    """`size` counts the tokens of the prompt, `shared` and then `own`, and of the answer."""

    work: Work
    shared: tuple[int, ...]
    own: list[int]
    size: int
    alphabet: str | None

    @property
    def group(self) -> Hashable:
        """What the jobs of a batch have in common."""
        return self.shared, self.alphabet


class Batcher:
    def __init__(self, most_cases: int, most_tokens: int) -> None:
        self.most_cases, self.most_tokens = most_cases, most_tokens

    def run(
        self,
        jobs: Sequence[Job[Work]],
        run_batch: Callable[[Sequence[Job[Work]]], Sequence[Answer | CaseError]],
    ) -> list[Answer | CaseError]:
        """The answers in the jobs' order."""
        groups = {group: n for n, group in enumerate(dict.fromkeys(job.group for job in jobs))}
        order = sorted(range(len(jobs)), key=lambda n: (groups[jobs[n].group], -jobs[n].size))
        answers: dict[int, Answer | CaseError] = {}
        for _, members in groupby(order, key=lambda n: jobs[n].group):
            numbers, done = list(members), 0
            while done < len(numbers):
                room = min(self.most_cases, self.most_tokens // jobs[numbers[done]].size)
                batch = numbers[done : done + max(room, 1)]
                if (results := self._attempt([jobs[n] for n in batch], run_batch)) is not None:
                    answers.update(zip(batch, results, strict=True))
                    done += len(batch)
        return [answers[number] for number in range(len(jobs))]

    def _attempt(
        self,
        batch: Sequence[Job[Work]],
        run_batch: Callable[[Sequence[Job[Work]]], Sequence[Answer | CaseError]],
    ) -> Sequence[Answer | CaseError] | None:
        try:
            return run_batch(batch)
        except CaseError as error:
            # Whose it is shows only when each case runs alone.
            return [error] if len(batch) == 1 else [self.run([job], run_batch)[0] for job in batch]
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
        if len(batch) == 1:
            return [CaseError(f"out of memory on a case of {batch[0].size:,} tokens; shorten it")]
        # The limit stays lowered, but in tokens: shorter cases may still come many at a time.
        self.most_tokens = len(batch) // 2 * batch[0].size
        return None


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA raises a class of its own; the CPU and MPS allocators say so in words.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )
