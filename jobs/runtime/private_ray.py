"""Every use of a name that Ray keeps private. They are the reason for its exact version.

Each function imports what it needs, so that importing this module does not import Ray.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest import mock

_NAMESPACE = "harken"


def would_listen_beyond_loopback() -> bool:
    """Say whether Ray was imported before the setting that keeps it on loopback was made."""
    from ray._private import ray_constants

    return bool(ray_constants.ENABLE_RAY_CLUSTER)


def without_api_server() -> AbstractContextManager[object]:
    """Keep `ray.init` from starting the API server, which asks the clouds' metadata addresses."""
    from ray._private.node import Node

    return mock.patch.object(Node, "start_api_server")


def was_started_here() -> bool:
    """Say whether this process started the running Ray, as opposed to joining it."""
    from ray._private.worker import global_worker

    return bool(global_worker.node and global_worker.node.head)


def read_count(key: str) -> int:
    """Read a number from Ray's own store, which outlives an actor that crashes."""
    from ray.experimental import internal_kv

    return int(internal_kv._internal_kv_get(key, namespace=_NAMESPACE) or 0)


def write_count(key: str, count: int) -> None:
    """Write a number to Ray's own store. Zero takes no room there."""
    from ray.experimental import internal_kv

    if count:
        internal_kv._internal_kv_put(key, str(count), namespace=_NAMESPACE)
    else:
        internal_kv._internal_kv_del(key, namespace=_NAMESPACE)


def restrain_actors(dataset: Any, most_actors: int) -> None:
    """Make a dataset ask for no more than so many actors, and end them if it fails."""
    from ray.data._internal.execution.streaming_executor import StreamingExecutor

    class Restrained(StreamingExecutor):
        def start(self) -> None:
            # Ray Data asks for one more whenever the actors are busy, and so starts an idle node.
            requester: Any = self._cluster_autoscaler
            send = requester._send_resource_request

            def send_within_limit(bundles: list[dict[str, float]]) -> None:
                actors = [bundle for bundle in bundles if bundle.get("CPU") or bundle.get("GPU")]
                send(actors[:most_actors])

            requester._send_resource_request = send_within_limit
            super().start()

        def shutdown(self, force: bool, exception: Exception | None = None) -> None:
            # Ray would not end failed actors, whose cores the error would then hold.
            super().shutdown(force or exception is not None, exception)

    dataset._create_executor = partial(Restrained, dataset.context, dataset.get_dataset_id())


def plain_trainer(work: Callable[..., object], **settings: Any) -> Any:
    """Make a Ray Train trainer that is tied to no library."""
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    return DataParallelTrainer(work, **settings)


def without_sigint_handler(trainer: Any) -> AbstractContextManager[object]:
    """Keep Ctrl-C from Ray Train, whose own handler would end the job with status 0."""
    return mock.patch.object(trainer, "_register_sigint_handler")


def torch_config(has_gpu: Callable[[], bool], meeting_file: str | None) -> Any:
    """Set torch's workers up to use GPUs only if `has_gpu` is true on every one of them.

    With a `meeting_file` they find each other through it. torch's own meeting point is open to all.
    """
    from ray.train.torch import TorchConfig
    from ray.train.torch import config as ray_torch

    class Backend(ray_torch._TorchBackend):
        def on_start(self, worker_group: Any, backend_config: Any) -> None:
            backend = "nccl" if all(worker_group.execute(has_gpu)) else "gloo"
            if meeting_file is None:
                super().on_start(worker_group, replace(backend_config, backend=backend))
            else:
                worker_group.execute(ray_torch._set_torch_distributed_env_vars)
                worker_group.execute(_meet, backend, meeting_file)

    @dataclass
    class Config(TorchConfig):
        @property
        def backend_cls(self) -> type[Backend]:
            return Backend

    return Config()


def jobs_client(address: str, timeout: float) -> tuple[Any, str]:
    """Reach a Jobs API with a limit on each request. Give the client and the server's version."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, *args: Any, **kwargs: Any) -> Any:
            return super()._do_request(*args, **kwargs, timeout=timeout)

    client = Client(address)
    return client, str(client._server_ray_version)


def _meet(backend: str, path: str) -> None:
    import torch

    torch.distributed.init_process_group(
        backend,
        init_method=f"file://{path}",
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
