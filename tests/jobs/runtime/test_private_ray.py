"""Ray's private names, which an upgrade of Ray may take away. Other tests show what they do."""

import pkgutil

import pytest

from harken.jobs.runtime import private_ray


@pytest.mark.parametrize(
    "name",
    [
        "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
        "ray._private.node:Node.start_api_server",
        "ray.experimental.internal_kv:_internal_kv_get",
        "ray.experimental.internal_kv:_internal_kv_put",
        "ray.experimental.internal_kv:_internal_kv_del",
        "ray.data:Dataset._create_executor",
        "ray.data._internal.execution.streaming_executor:StreamingExecutor.shutdown",
        "ray.data._internal.cluster_autoscaler:RateBasedClusterAutoscaler._send_resource_request",
        "ray.train.v2.api.data_parallel_trainer:DataParallelTrainer._register_sigint_handler",
        "ray.train.torch.config:_TorchBackend.on_start",
        "ray.train.torch.config:_set_torch_distributed_env_vars",
        "ray.job_submission:JobSubmissionClient._do_request",
    ],
)
def test_the_name_exists(ray, name):
    assert pkgutil.resolve_name(name) is not None


def test_a_count_is_kept_until_it_is_zero(ray):
    private_ray.write_count("a key", 2)
    assert private_ray.read_count("a key") == 2
    private_ray.write_count("a key", 0)
    assert private_ray.read_count("a key") == 0


def test_our_own_ray_is_known_for_a_private_one(ray):
    assert private_ray.was_started_here() and not private_ray.would_listen_beyond_loopback()
