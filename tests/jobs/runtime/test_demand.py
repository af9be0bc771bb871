"""What a job asks of the autoscaler, which starts a node for whatever does not fit."""

import json
import time
from dataclasses import replace
from functools import partial

import pytest

from harken.jobs.runtime.attempts import ignoring_attempt
from harken.jobs.runtime.resources import MAX_GPUS, PoolSize
from tests.helpers import until


def cores_asked_for():
    """Read the request where a private Ray leaves it for its autoscaler."""
    from ray._private.ray_constants import AUTOSCALER_RESOURCE_REQUEST_CHANNEL
    from ray.experimental.internal_kv import _internal_kv_get

    bundles = json.loads(_internal_kv_get(AUTOSCALER_RESOURCE_REQUEST_CHANNEL) or "[]")
    return sum(bundle.get("CPU", 0) for bundle in bundles)


@pytest.mark.parametrize("may_grow", [False, True])
def test_a_busy_pool_asks_for_more_cores_only_if_it_may_grow(ray, monkeypatch, may_grow):
    from ray.data._internal.cluster_autoscaler import RateBasedClusterAutoscaler

    defaults = RateBasedClusterAutoscaler.__init__.__kwdefaults__
    monkeypatch.setitem(defaults, "min_gap_between_autoscaling_requests_s", 0)
    until(lambda: cores_asked_for() == 0)
    cores = ray.capacity().cpus
    size = PoolSize(0, cores, 2 * cores if may_grow else cores, 1, 1)
    work = ignoring_attempt(lambda _: time.sleep(0.1))
    on_cluster = replace(ray, is_cluster=True)
    results = on_cluster.through_actors(lambda _: work, [partial(range, 30 * cores)], size)
    most = max(cores_asked_for() for _ in results)
    assert cores < most <= size.most if may_grow else most == cores


def test_no_task_waits_for_a_core_where_that_would_start_a_gpu_node(ray, monkeypatch):

    def span(_, number):
        time.sleep(0.05)
        return number, time.time()

    def numbers():
        for number in range(12):
            drawn.append(time.time())
            yield number

    drawn = []
    monkeypatch.setattr("ray.cluster_resources", lambda: {"CPU": 1, "memory": 1, MAX_GPUS: 4})
    order, ended = zip(*ray.map(span, None, numbers()), strict=True)
    assert order == tuple(range(12))
    # One item is drawn ahead, and the next only when that one has been given the core.
    assert all(end <= draw for end, draw in zip(ended, drawn[2:], strict=False))
