"""Run a model that holds a transformer in a pool of actors, on GPUs if there are any."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from harken.jobs.runtime.attempts import Attempt, ignoring_attempt
from harken.jobs.runtime.batch_file import BatchFile

if TYPE_CHECKING:
    from harken.jobs.runtime.pool_size import PoolSize
    from harken.models.pipeline import Pipeline

ROWS = 128
"""Posts in a block."""
WORTH_A_POOL = 64
"""Fewer examples are done on the driver before an actor could start."""
_Result = TypeVar("_Result")
# An actor has the packed weights, in half precision, and the network.
_COPIES = 4


def through_model(
    work: Callable[[Any], _Result], blocks: BatchFile, pipeline: "Pipeline"
) -> Iterator[_Result]:
    """`work` holds the pipeline, or one of its size."""
    from harken.jobs.runtime.actors import through_actors
    from harken.jobs.runtime.pool_size import PoolSize

    size = PoolSize.for_network(blocks.count, blocks.size, _COPIES * pipeline.state_bytes)
    return through_actors(partial(_start, work), blocks.parts(), size)


def _start(work: Callable[[Any], _Result], size: "PoolSize") -> Callable[[Any, Attempt], _Result]:
    import torch

    torch.set_num_threads(size.threads)
    return ignoring_attempt(work)
