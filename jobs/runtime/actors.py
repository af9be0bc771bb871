"""Stream blocks of work through a Ray Data pool of actors, sized to the machine or the cluster."""

import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import pyarrow as pa
import ray
import ray.data
from ray.data._internal.execution.streaming_executor import StreamingExecutor
from ray.data.exceptions import ExecutionTimeoutError

from harken.corpus.errors import JobError
from harken.jobs.output.terminal import console
from harken.jobs.runtime.attempts import Attempt
from harken.jobs.runtime.connection import is_embedded, streams
from harken.jobs.runtime.gpus import cores_in_place_of, has_gpu
from harken.jobs.runtime.pool_size import BLOCK_BYTES, PoolSize
from harken.jobs.runtime.tasks import guarded, unwrapped

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")


def through_actors(
    start: Callable[[PoolSize], Callable[[_Block, Attempt], _Result]],
    parts: Sequence[Callable[[], Iterable[_Block]]],
    size: PoolSize,
    most_crashes: int = 3,
    ahead: Callable[[_Block], _Block] | None = None,
) -> Iterator[_Result]:
    """Each actor calls `start` once, and what that gives on each block. The order is not set.

    The parts are read on the driver's node, the only one that touches a file. All else reaches the
    actors, and comes back, through Ray's object store. Each part should have few blocks: to remake
    a result that was lost with its node, Ray waits for its part to end and reads all of it again.
    Ray would try for ever a block that ends its actor.

    So that a GPU never waits, `ahead` does part of its work first, on CPUs. A block on which that
    fails goes on as it was.
    """
    is_fixed = is_embedded() or size.most <= size.actors
    source = ray.data.from_blocks([_pack(cloudpickle.dumps(part)) for part in parts])
    _configure(source.context, size)
    blocks = source.map_batches(
        _read,
        compute=ray.data.TaskPoolStrategy(size=1),
        batch_format="pyarrow",
        batch_size=1,
        # Reading is light, and must not wait for a core that the actors never give up.
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    if ahead and size.helpers:
        blocks = blocks.map_batches(
            _help,
            fn_kwargs={"ahead": [ray.put(ahead)]},
            compute=ray.data.TaskPoolStrategy(size=size.helpers),
            batch_format="pyarrow",
            batch_size=1,
            # They use the cores beside the GPUs. Asking for any would start GPU nodes for them.
            num_cpus=0,
        )
    results = blocks.map_batches(
        _Actor,
        fn_constructor_kwargs={"start": [ray.put(start)], "size": size, "most": most_crashes},
        compute=ray.data.ActorPoolStrategy(
            min_size=size.actors if is_fixed else 1,
            initial_size=size.actors,
            max_size=size.actors if is_fixed else size.most,
        ),
        batch_format="pyarrow",
        batch_size=1,
        num_cpus=int(not size.gpus),
        num_gpus=size.gpus,
    )
    results._create_executor = partial(
        _Executor, size.most, results.context, results.get_dataset_id()
    )
    places = set[_Place]()
    batches: Any = iter(
        results.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0)
    )
    streams.add(batches)
    with unwrapped(), _explained():
        for batch in batches:
            place, result = _unpack(batch)
            if place not in places and not is_embedded():
                places.add(place)
                console.print(f"Actor {len(places)} is at work on {place}.")
            yield result


class _Executor(StreamingExecutor):
    def __init__(self, most_actors: int, context: ray.data.DataContext, dataset: str) -> None:
        super().__init__(context, dataset)
        self.most_actors = most_actors

    def start(self) -> None:
        """Start the pool, which asks the autoscaler for no more actors than it may have.

        Ray Data would ask for one more whenever the pool is busy, and so start an idle node.
        """
        requester: Any = self._cluster_autoscaler
        send = requester._send_resource_request

        def send_within_limit(bundles: list[dict[str, float]]) -> None:
            actors = [bundle for bundle in bundles if bundle.get("CPU") or bundle.get("GPU")]
            send(actors[: self.most_actors])

        requester._send_resource_request = send_within_limit
        super().start()

    def shutdown(self, force: bool, exception: Exception | None = None) -> None:
        """Ray would not end a failed pool's actors, whose cores the error would then hold."""
        super().shutdown(force or exception is not None, exception)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ExecutionTimeoutError:
        raise JobError("The pool did nothing for too long. Perhaps it got no node.") from None


def _configure(context: ray.data.DataContext, size: PoolSize) -> None:
    # With fewer blocks than --actors, Ray advises a setting that no user of Harken can change.
    warnings.filterwarnings("ignore", "The minimum number of concurrent actors")
    context.raise_original_map_exception = True
    # Ray would merge the blocks into ones of 128 MB, each for one actor alone.
    context.target_max_block_size, context.target_min_block_size = 1, 0
    # Or the reader would run ahead until it filled the object store.
    ahead = max(64 * BLOCK_BYTES[size.device], 4 * size.block_bytes) * max(size.actors, 8)
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=ahead
    )


def _read(row: pa.Table) -> Iterator[pa.Table]:
    part = pickle.loads(_unpack(row))
    yield from (_pack((uuid.uuid4().hex, block)) for block in part())


def _help(row: pa.Table, ahead: list[ray.ObjectRef[Any]]) -> pa.Table:
    key, block = _unpack(row)
    with Attempt("ahead").at(key) as attempt, suppress(Exception):
        if not attempt.crashes:
            return _pack((key, ray.get(ahead[0])(block)))
    return row


def _pack(value: object) -> pa.Table:
    """One row, which Ray cannot split."""
    return pa.table({"pickle": pa.array([pickle.dumps(value, protocol=5)], pa.large_binary())})


def _unpack(row: pa.Table) -> Any:
    return pickle.loads(row["pickle"][0].as_buffer())


@dataclass(frozen=True)
class _Place:
    node: str
    process: int
    given_gpus: float
    uses_gpu: bool

    def __str__(self) -> str:
        means = f"{self.given_gpus:g} of a GPU" if self.given_gpus else "a CPU"
        if self.given_gpus and not self.uses_gpu:
            means += " that its torch cannot use, so it works on the CPUs"
        return f"node {self.node[:8]}, with {means}"


class _Actor:
    def __init__(self, start: list[ray.ObjectRef[Any]], size: PoolSize, most: int) -> None:
        node = ray.get_runtime_context().get_node_id()
        self.place = _Place(node, os.getpid(), size.gpus, has_gpu())
        self.most_crashes = most
        if size.gpus and not self.place.uses_gpu:
            size = replace(size, gpus=0, threads=cores_in_place_of(size.gpus))
        self.work = ray.get(start[0])(size)

    def __call__(self, row: pa.Table) -> pa.Table:
        key, block = _unpack(row)
        with Attempt("block").at(key) as attempt:
            if (crashes := attempt.crashes) >= self.most_crashes:
                raise JobError(f"{crashes} workers died on one block, perhaps for lack of memory.")
            return _pack((self.place, guarded(self.work, block, attempt)))
