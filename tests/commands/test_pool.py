import os

import pytest

GB = 2**30


@pytest.mark.parametrize(
    ("resources", "size", "expected"),
    [
        ({"CPU": 1, "memory": 8 * GB}, GB, ("cpu", 1, 1)),
        ({"CPU": 2, "memory": 8 * GB}, GB, ("cpu", 2, 1)),
        ({"CPU": 64, "memory": 256 * GB}, GB, ("cpu", 64, 1)),
        ({"CPU": 16, "memory": 3.3 * GB}, GB, ("cpu", 4, 4)),
        ({"CPU": 16, "memory": 64 * GB}, 5000, ("cpu", 1, 16)),
        ({"CPU": 16, "GPU": 4, "memory": 64 * GB}, GB, ("cuda", 4, 4)),
    ],
)
def test_the_pool_takes_gpus_or_else_every_core_that_memory_and_work_allow(
    ray, resources, size, expected
):
    from jobs.pool import Size

    pool = Size.of(resources, size // 1000, size, model_bytes=100 << 20)
    assert (pool.device, pool.actors, pool.threads) == expected
    assert pool.block_bytes * pool.actors < size


def test_many_blocks_need_no_more_processes_than_a_few(ray):
    from jobs.pool import Size, through_actors

    def blocks():
        return ((number, os.getpid()) for number in range(60))

    def start(size):
        return lambda block: (*block, os.getpid())

    numbers, readers, actors = zip(
        *through_actors(start, blocks, Size("cpu", 2, 1, 1)), strict=True
    )
    assert sorted(numbers) == list(range(60))
    assert len(set(readers)) == 1 and len(set(actors)) <= 2
