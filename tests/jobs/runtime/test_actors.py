import os
import time
from functools import partial

import pytest

from harken.corpus.errors import JobError
from harken.jobs.runtime.attempts import ignoring_attempt
from harken.jobs.runtime.resources import Capacity, Placement, PoolSize
from harken.jobs.runtime.session import Session
from tests.helpers import cores_are_free, until

GB = 2**30


@pytest.mark.parametrize(
    ("capacity", "asked", "size", "expected"),
    [
        ((1, 0, 8 * GB), (), GB, (0, 1, 1)),
        ((2, 0, 8 * GB), (), GB, (0, 2, 1)),
        ((64, 0, 256 * GB), (), GB, (0, 64, 1)),
        ((16, 0, 3.3 * GB), (), GB, (0, 4, 4)),
        ((16, 0, 64 * GB), (), 5000, (0, 1, 16)),
        ((16, 4, 64 * GB), (), GB, (1, 4, 4)),
        ((16, 2, 64 * GB), (0.4,), GB, (0.4, 4, 4)),
        ((16, 2, 64 * GB), (0.25, 3), 5000, (0.25, 3, 5)),
        ((8, 4, 64 * GB, True, True), (), GB, (1, 4, 2)),
        ((8, 4, 64 * GB, True, True), (), 2**20, (0, 8, 1)),
        ((8, 4, 64 * GB, True, True), (1,), 2**20, (1, 1, 8)),
    ],
)
def test_the_actors_take_gpus_or_else_every_core_that_memory_and_work_allow(
    capacity, asked, size, expected
):
    pool = PoolSize.of(
        Capacity(*capacity), Placement(*asked), items=size // 1000, size=size, model_bytes=100 << 20
    )
    assert (pool.gpus, pool.actors, pool.threads) == expected
    assert pool.batch_bytes * pool.actors < size
    assert bool(pool.helpers) == bool(pool.gpus) and pool.helpers <= min(
        8 * pool.actors, capacity[0] - 1
    )


@pytest.mark.parametrize(("length", "most_readers"), [(60, 1), (5, 3)])
def test_many_blocks_need_no_more_processes_than_a_few(ray, length, most_readers):

    def part(first):
        return ((number, os.getpid()) for number in range(first, first + length))

    def start(size):
        return lambda block, _: (*block, os.getpid())

    parts = [partial(part, first) for first in range(0, 60, length)]
    numbers, readers, actors = zip(
        *ray.through_actors(start, parts, PoolSize(0, 2, 2, 1, 1)), strict=True
    )
    assert sorted(numbers) == list(range(60))
    assert len(set(readers)) <= most_readers and len(set(actors)) <= 2


def test_cpus_work_ahead_of_a_gpu_and_a_block_that_fails_there_goes_on_as_it_was(ray):

    def ahead(block):
        if block == "fatal":
            os._exit(1)
        return 1 / block, os.getpid()

    parts, size = [partial(list, [2, 0, "fatal", 4])], PoolSize(0, 1, 1, 1, 1, helpers=2)
    work = ignoring_attempt(lambda block: (block, os.getpid()))
    blocks, actors = zip(
        *ray.through_actors(lambda _: work, parts, size, prepare=ahead), strict=True
    )
    helped = dict(block for block in blocks if isinstance(block, tuple))
    assert (len(blocks), set(helped)) == (4, {0.25, 0.5}) and {0, "fatal"} < set(blocks)
    assert len(set(actors)) == 1 and actors[0] not in helped.values()


@pytest.mark.parametrize(("block", "kind"), [(0, JobError), (1, OSError)], ids=["actor", "driver"])
def test_a_failed_job_gives_its_cores_back_while_its_error_is_still_held(ray, block, kind):

    work = ignoring_attempt(lambda block: time.sleep(1 / block))
    parts = [partial(list, [block] * 1000)]
    with pytest.raises(kind) as error, Session() as session:
        results = session.ray().through_actors(lambda _: work, parts, PoolSize(0, 2, 2, 1, 1))
        next(results)
        raise OSError
    assert until(cores_are_free) and error.value.__traceback__
