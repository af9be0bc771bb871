"""Stream blocks of work through a Ray Data pool of actors, sized to the machine or the cluster."""

import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import pyarrow as pa
import ray
import ray.data

from corpus.errors import JobError
from jobs.attempts import attempt
from jobs.cluster import is_embedded
from jobs.tasks import guarded, unwrapped

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")
# Posts in a block: enough to sort into full batches, and a few seconds of work.
_BLOCK_BYTES = {"cpu": 100_000, "cuda": 4_000_000}
# Less than this is scored before another actor could start.
_BYTES_WORTH_AN_ACTOR = {"cpu": 40_000, "cuda": 4_000_000}
_ACTOR_OVERHEAD_BYTES = 700 << 20


@dataclass(frozen=True)
class Size:
    device: str
    actors: int
    threads: int
    block_bytes: int

    @classmethod
    def of(cls, resources: dict[str, float], posts: int, size: int, model_bytes: int) -> Self:
        """An actor for each GPU, or else for each core, as far as memory and the work allow."""
        gpus, cores = int(resources.get("GPU", 0)), max(1, int(resources.get("CPU", 0)))
        device = "cuda" if gpus else "cpu"
        room = int(resources["memory"] // (model_bytes + _ACTOR_OVERHEAD_BYTES))
        worth = size // _BYTES_WORTH_AN_ACTOR[device]
        actors = max(1, min(gpus or cores, room, worth, posts))
        # Several blocks for each actor, so that all of them finish together.
        block = min(_BLOCK_BYTES[device], math.ceil(size / (4 * actors)))
        return cls(device, actors, max(1, cores // actors), block)

    @classmethod
    def for_network(cls, posts: int, size: int, model_bytes: int) -> Self:
        own = cls.of(ray.cluster_resources(), posts, size, model_bytes)
        # On a cluster an actor has only the core that it asked for.
        return own if is_embedded() else replace(own, threads=1)


def through_actors(
    start: Callable[[Size], Callable[[_Block], _Result]],
    blocks: Callable[[], Iterable[_Block]],
    size: Size,
    most_crashes: int = 3,
) -> Iterator[_Result]:
    """Each actor calls `start` once, and what that gives on each block. The order is not set.

    `blocks` runs on the driver's node, the only one that touches a file. All else reaches the
    actors, and comes back, through Ray's object store. Ray would try for ever a block that ends
    its actor.
    """
    source = ray.data.from_items([0])
    _configure(source.context, size)
    results = source.map_batches(
        partial(_packed, blocks=blocks),
        # Reading is light, and must not wait for a core that the actors never give up.
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    ).map_batches(
        _Actor,
        fn_constructor_kwargs={"start": [ray.put(start)], "size": size, "most": most_crashes},
        compute=ray.data.ActorPoolStrategy(
            min_size=size.actors if is_embedded() else 1,
            initial_size=size.actors,
            max_size=size.actors if is_embedded() else None,
        ),
        batch_format="pyarrow",
        batch_size=1,
        num_cpus=int(size.device == "cpu"),
        num_gpus=int(size.device == "cuda"),
    )
    with unwrapped():
        for batch in results.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0):
            yield _unpack(batch)


def _configure(context: ray.data.DataContext, size: Size) -> None:
    context.raise_original_map_exception = True
    # Ray would merge the blocks into ones of 128 MB, each for one actor alone.
    context.target_max_block_size, context.target_min_block_size = 1, 0
    # Or the reader would run ahead until it filled the object store.
    ahead = max(64 * _BLOCK_BYTES[size.device], 4 * size.block_bytes) * max(size.actors, 8)
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=ahead
    )


def _packed(_: object, blocks: Callable[[], Iterable[object]]) -> Iterator[pa.Table]:
    yield from (_pack((uuid.uuid4().hex, block)) for block in blocks())


def _pack(value: object) -> pa.Table:
    """One row, which Ray cannot split."""
    return pa.table({"pickle": pa.array([pickle.dumps(value, protocol=5)], pa.large_binary())})


def _unpack(row: pa.Table) -> Any:
    return pickle.loads(row["pickle"][0].as_buffer())


class _Actor:
    def __init__(self, start: list[ray.ObjectRef[Any]], size: Size, most: int) -> None:
        self.work, self.most_crashes = ray.get(start[0])(size), most

    def __call__(self, row: pa.Table) -> pa.Table:
        key, block = _unpack(row)
        with attempt(key) as crashes:
            if crashes >= self.most_crashes:
                raise JobError(f"{crashes} workers died on one block, perhaps for lack of memory.")
            return _pack(guarded(self.work, block))
