"""Stream batches of work through a Ray Data pool of actors."""

import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import pyarrow as pa
import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError

from harken.corpus.errors import JobError
from harken.jobs.output.terminal import console
from harken.jobs.runtime.attempts import Attempt
from harken.jobs.runtime.gpus import cores_in_place_of, has_gpu
from harken.jobs.runtime.private_ray import restrain_actors
from harken.jobs.runtime.resources import BATCH_BYTES, PoolSize
from harken.jobs.runtime.tasks import guarded, unwrapped

Start = Callable[[PoolSize], Callable[[Any, Attempt], Any]]
"""Runs once in each actor, and gives the function that the actor calls on each batch."""
Parts = Sequence[Callable[[], Iterable[Any]]]
"""Functions that each read a few batches.

To remake a result that was lost with its node, Ray waits for its part to end and reads all of it
again.
"""


def through_actors(
    start: Start,
    parts: Parts,
    size: PoolSize,
    *,
    is_cluster: bool,
    most_crashes: int,
    prepare: Callable[[Any], Any] | None,
) -> Generator[Any, None, None]:
    """Give each batch's result, in no set order.

    The parts are read on the driver's node, the only one that touches a file. All else reaches the
    actors, and comes back, through Ray's object store. A batch may end `most_crashes` actors, where
    Ray would try it for ever. So that a GPU never waits, `prepare` does part of its work first, on
    CPUs. A batch on which that fails goes on as it was.
    """
    can_grow = is_cluster and size.most > size.actors
    results = _batches(parts, size, prepare).map_batches(
        _Actor,
        fn_constructor_kwargs={"start": [ray.put(start)], "size": size, "most": most_crashes},
        compute=ray.data.ActorPoolStrategy(
            min_size=1 if can_grow else size.actors,
            initial_size=size.actors,
            max_size=size.most if can_grow else size.actors,
        ),
        batch_format="pyarrow",
        batch_size=1,
        num_cpus=0 if size.gpus else 1,
        num_gpus=size.gpus,
    )
    restrain_actors(results, size.most)

    rows: Any = iter(results.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0))
    places = set[_Place]()
    try:
        with closing(rows), unwrapped():
            for row in rows:
                place, result = _unpack(row)
                if is_cluster and place not in places:
                    places.add(place)
                    console.print(f"Actor {len(places)} is at work on {place}.")
                yield result
    except ExecutionTimeoutError:
        raise JobError("The pool did nothing for too long. Perhaps it got no node.") from None


def _batches(parts: Parts, size: PoolSize, prepare: Callable[[Any], Any] | None) -> Any:
    """Make the dataset that the actors read, in which each row is one pickled batch."""
    source = ray.data.from_blocks([_pack(cloudpickle.dumps(part)) for part in parts])
    _configure(source.context, size)
    batches = source.map_batches(
        _read,
        compute=ray.data.TaskPoolStrategy(size=1),
        batch_format="pyarrow",
        batch_size=1,
        # Reading is light, and must not wait for a core that the actors never give up.
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    if prepare is None or not size.helpers:
        return batches
    return batches.map_batches(
        _prepare,
        fn_kwargs={"prepare": [ray.put(prepare)]},
        compute=ray.data.TaskPoolStrategy(size=size.helpers),
        batch_format="pyarrow",
        batch_size=1,
        # They use the cores beside the GPUs. Asking for any would start GPU nodes for them.
        num_cpus=0,
    )


def _configure(context: ray.data.DataContext, size: PoolSize) -> None:
    # With fewer batches than --actors, Ray advises a setting that no user of Harken can change.
    warnings.filterwarnings("ignore", "The minimum number of concurrent actors")
    context.enable_progress_bars = False
    context.raise_original_map_exception = True
    # Ray would merge the batches into blocks of 128 MB, each for one actor alone.
    context.target_max_block_size = 1
    context.target_min_block_size = 0
    # Without a limit, the reader would run ahead until it filled the object store.
    bytes_per_actor = max(64 * BATCH_BYTES[size.device], 4 * size.batch_bytes)
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=bytes_per_actor * max(size.actors, 8)
    )


def _read(row: pa.Table) -> Iterator[pa.Table]:
    part = pickle.loads(_unpack(row))
    for batch in part():
        yield _pack((uuid.uuid4().hex, batch))


def _prepare(row: pa.Table, prepare: list[ray.ObjectRef[Any]]) -> pa.Table:
    key, batch = _unpack(row)
    with Attempt("prepare").at(key) as attempt, suppress(Exception):
        if not attempt.crashes:
            return _pack((key, ray.get(prepare[0])(batch)))
    return row


def _pack(value: object) -> pa.Table:
    """Pickle a value into one row, which Ray cannot split."""
    return pa.table({"pickle": pa.array([pickle.dumps(value, protocol=5)], pa.large_binary())})


def _unpack(row: pa.Table) -> Any:
    return pickle.loads(row["pickle"][0].as_buffer())


@dataclass(frozen=True)
class _Place:
    """Where one actor runs, for the job's log."""

    node: str
    process: int
    given_gpus: float
    uses_gpu: bool

    def __str__(self) -> str:
        device = f"{self.given_gpus:g} of a GPU" if self.given_gpus else "a CPU"
        if self.given_gpus and not self.uses_gpu:
            device += " that its torch cannot use, so it works on the CPUs"
        return f"node {self.node[:8]}, with {device}"


class _Actor:
    def __init__(self, start: list[ray.ObjectRef[Any]], size: PoolSize, most: int) -> None:
        node = ray.get_runtime_context().get_node_id()
        self.place = _Place(node, os.getpid(), size.gpus, has_gpu())
        self.most_crashes = most
        if size.gpus and not self.place.uses_gpu:
            size = replace(size, gpus=0, threads=cores_in_place_of(size.gpus))
        self.work = ray.get(start[0])(size)

    def __call__(self, row: pa.Table) -> pa.Table:
        key, batch = _unpack(row)
        with Attempt("batch").at(key) as attempt:
            if attempt.crashes >= self.most_crashes:
                raise JobError(
                    f"{attempt.crashes} workers died on one batch, perhaps for lack of memory."
                )
            return _pack((self.place, guarded(self.work, batch, attempt)))
