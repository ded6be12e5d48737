"""Workers as a pool of Ray Data actors.

Ray Data cannot stream from the driver, and a dataset for each window of input would load the
model again each time. So one dataset lasts the whole run, and its rows are tickets: 0, 1, 2...
An actor takes the chunk for its ticket from a feed, which keeps it until the driver has the
answer. Whatever Ray repeats after a death thus finds the same chunk.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from fcd_outlines.cases import Case
from fcd_outlines.errors import FcdError, InputError, ModelError
from fcd_outlines.results import Failure, Row
from fcd_outlines.runs.ray_session import RayOptions, ray_session
from fcd_outlines.runs.worker import Answerer, Worker, describe

CHUNKS_AHEAD_PER_ACTOR = 8
MAX_ATTEMPTS = 4
# Ray takes no finer fraction of a resource.
_SHARES = 10_000


@contextlib.contextmanager
def ray_workers(make_task: Callable[[], Answerer], options: RayOptions) -> Iterator["RayWorkers"]:
    with ray_session(options.address), contextlib.ExitStack() as stack:
        import ray

        actors, resources = plan_actors(options, ray.cluster_resources())
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=True
        )
        feed = ray.remote(_Feed).options(num_cpus=0, scheduling_strategy=here).remote(MAX_ATTEMPTS)
        stack.callback(ray.kill, feed)
        replies = _replies(make_task, feed, actors, resources)
        stack.enter_context(contextlib.closing(replies))
        try:
            yield RayWorkers(feed, replies, actors * CHUNKS_AHEAD_PER_ACTOR)
        except ray.exceptions.RayError as error:
            raise ModelError(
                f"Ray stopped the run. Run the same command again to carry on. {error}"
            ) from error


def plan_actors(options: RayOptions, cluster: dict[str, float]) -> tuple[int, dict[str, float]]:
    """How many actors, and what each reserves."""
    gpus, cpus = int(cluster.get("GPU", 0)), int(cluster.get("CPU", 0))
    actors = options.actors or gpus or max(cpus // options.cpus_per_actor, 1)
    if actors > max(cpus, gpus):
        raise InputError(
            f"Ray has {cpus} CPUs, too few for {actors} actors. Ask for fewer, or add machines."
        )
    resources: dict[str, float] = {
        "num_cpus": min(options.cpus_per_actor, cpus // max(actors, gpus))
    }
    if gpus:
        # Actors that share a GPU keep it busy during each other's work in Python.
        resources["num_gpus"] = _SHARES // math.ceil(actors / gpus) / _SHARES
    return actors, resources


class RayWorkers:
    def __init__(self, feed: Any, replies: Iterator[dict[str, Any]], window: int) -> None:
        self._feed, self._replies, self._window = feed, replies, window
        self._sent = 0
        self._arrived: dict[int, dict[str, Any]] = {}
        # An empty chunk fetches the signature, so that the driver loads no model.
        self._send([])
        self.signature: str = self._receive(0)["signature"]

    def answer_all(self, chunks: Iterable[list[Case]]) -> Iterator[list[Row]]:
        chunks = iter(chunks)
        for ticket in itertools.count(self._sent):
            for chunk in itertools.islice(chunks, ticket + self._window - self._sent):
                self._send(chunk)
            if ticket == self._sent:
                return
            reply = self._receive(ticket)
            if reply["signature"] != self.signature:
                raise ModelError(
                    "Ray's actors have loaded different models, banks or settings. "
                    "Give every machine the same files, and run the same command again."
                )
            yield reply["rows"]

    def _send(self, chunk: list[Case]) -> None:
        self._feed.put.remote(self._sent, chunk)
        self._sent += 1

    def _receive(self, ticket: int) -> dict[str, Any]:
        while ticket not in self._arrived:
            reply = next(self._replies)
            if "error" in reply:
                kinds = {kind.__name__: kind for kind in FcdError.__subclasses__()}
                raise kinds.get(reply["kind"], ModelError)(reply["error"])
            if reply["ticket"] >= ticket:
                self._arrived.setdefault(reply["ticket"], reply)
        self._feed.drop.remote(ticket)
        return self._arrived.pop(ticket)


class _Feed:
    """An actor that holds the chunks which are sent and not yet answered."""

    def __init__(self, max_attempts: int) -> None:
        self._max_attempts = max_attempts
        self._chunks: dict[int, list[Case]] = {}
        self._attempts: Counter[int] = Counter()
        self._dropped = -1
        self._changed = asyncio.Condition()

    async def put(self, ticket: int, chunk: list[Case]) -> None:
        async with self._changed:
            self._chunks[ticket] = chunk
            self._changed.notify_all()

    async def wait_for(self, ticket: int) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: ticket in self._chunks or ticket <= self._dropped)

    async def take(self, ticket: int) -> tuple[list[Case], bool]:
        """The chunk, and whether too many actors have taken it and never answered."""
        if ticket not in self._chunks:
            return [], False
        self._attempts[ticket] += 1
        return self._chunks[ticket], self._attempts[ticket] > self._max_attempts

    async def drop(self, ticket: int) -> None:
        self._dropped = max(self._dropped, ticket)
        del self._chunks[ticket], self._attempts[ticket]


def _tickets(_: Any, feed: Any) -> Iterator[dict[str, list[int]]]:
    import ray

    for ticket in itertools.count():
        ray.get(feed.wait_for.remote(ticket))
        yield {"ticket": [ticket]}


class _Actor:
    def __init__(self, make_task: Callable[[], Answerer], feed: Any) -> None:
        self._feed = feed
        # Errors travel as replies: the driver raises them without Ray's tracebacks and retries.
        self._worker: Worker | Exception
        try:
            self._worker = Worker(make_task())
        except Exception as error:
            self._worker = error

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        try:
            return {"reply": [json.dumps(self._reply(int(ticket))) for ticket in batch["ticket"]]}
        except Exception as error:
            return {"reply": [json.dumps({"kind": type(error).__name__, "error": describe(error)})]}

    def _reply(self, ticket: int) -> dict[str, Any]:
        import ray

        if isinstance(self._worker, Exception):
            raise self._worker
        cases, deadly = ray.get(self._feed.take.remote(ticket))
        if deadly:
            cause = "Ray's actors died again and again on this case or one in its chunk."
            rows = [Failure(cause).to_row() for _ in cases]
        else:
            rows = self._worker.answer(cases)
        return {"ticket": ticket, "signature": self._worker.signature, "rows": rows}


def _replies(
    make_task: Callable[[], Answerer], feed: Any, actors: int, resources: dict[str, float]
) -> Generator[dict[str, Any], None, None]:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    start = ray.data.from_items([0])
    # Pass each ticket and reply on at once, without waiting to fill a block.
    start.context.target_max_block_size = 1
    # The feed bounds what is ahead. Ray's own bound would cap all actors at ten chunks a second.
    start.context._max_num_blocks_in_streaming_gen_buffer = None
    start.context.enable_progress_bars = False
    dataset = start.map_batches(_tickets, batch_size=None, fn_args=(feed,), num_cpus=0).map_batches(
        _Actor,
        batch_size=None,
        fn_constructor_args=(make_task, feed),
        compute=ray.data.ActorPoolStrategy(size=actors, max_tasks_in_flight_per_actor=2),
        **resources,
    )
    for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
        yield from map(json.loads, batch["reply"])
