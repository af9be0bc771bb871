"""Run a torch fit on Ray Train's workers."""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import ray
import ray.train
import torch
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch import config as ray_torch
from ray.util.queue import Empty, Queue

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import absolute, filesystem, is_remote
from harken.corpus.io.scratch import scratch
from harken.jobs.output.terminal import console, progress
from harken.jobs.runtime.capacity import Capacity
from harken.jobs.runtime.connection import is_embedded
from harken.jobs.runtime.gpus import FELL_BACK, cores_in_place_of, has_gpu
from harken.jobs.runtime.ray_train import PATIENCE, cores_each, run
from harken.jobs.runtime.tasks import guarded
from harken.models.context import Context
from harken.models.networks.loop import Fit

# With fewer rows than this to each worker, a step is mostly waiting.
_ROWS_PER_WORKER = 12


def train(fit: Fit, location: str, workers: int | None) -> list[float]:
    """Leave the best weights in the fit's network, and return each epoch's validation score.

    Checkpoints go to `location`. A later call with the same one resumes from the last of them.
    """
    steps = Queue(actor_options={"num_cpus": 0})
    folder, _, name = absolute(location).rpartition("/")
    with (
        scratch() as meeting,
        _marked(folder) as marker,
        ThreadPoolExecutor(1) as watcher,
        progress("Training", "steps", fit.steps) as on_step,
    ):
        trainer = TorchTrainer(
            _work,
            train_loop_config={"fit": ray.put(fit), "steps": steps, "marker": marker},
            torch_config=_Local(meeting=str(meeting / "store")) if is_embedded() else _Remote(),
            scaling_config=scaling(workers, fit.schedule.batch_size),
            run_config=ray.train.RunConfig(
                name=name,
                storage_path="/" if is_remote(folder) else folder,
                storage_filesystem=filesystem(folder) if is_remote(folder) else None,
                failure_config=PATIENCE,
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            ),
        )
        watcher.submit(_watch, steps, on_step)
        try:
            checkpoint = run(trainer).checkpoint
        finally:
            steps.shutdown(force=True)
    assert checkpoint is not None
    with checkpoint.as_directory() as last:
        return fit.load_best(Path(last))


@contextmanager
def _marked(folder: str) -> Iterator[Path | None]:
    """A file by which a worker on another node can tell that it shares the folder."""
    if is_remote(folder):
        yield None
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".") as file:
        yield Path(file.name)


def _watch(steps: Queue, on_step: Callable[[int], None]) -> None:
    """Show what the first worker sends, which is a step's number or a notice."""
    while True:  # Until the queue is shut down.
        with suppress(Empty):
            news = steps.get(timeout=1)
            if isinstance(news, str):
                console.print(news)
            else:
                on_step(news)


def scaling(workers: int | None, batch_size: int = 1) -> ray.train.ScalingConfig:
    room = Capacity.now()
    workers = workers or max(1, min(room.gpus or room.cpus, batch_size // _ROWS_PER_WORKER))
    if room.gpus:
        room.refuse_beyond("--workers", workers, gpus_each=1)
        return ray.train.ScalingConfig(num_workers=workers, use_gpu=True)
    cores = cores_each(workers)
    return ray.train.ScalingConfig(num_workers=workers, resources_per_worker={"CPU": cores})


def _work(config: dict[str, Any]) -> None:
    if (marker := config["marker"]) and not marker.exists():
        raise UsageError(
            f"A worker's node cannot see {marker.parent}, where its checkpoints go. Give "
            "--checkpoints an s3:// URL, or a folder that every node shares."
        )
    rank = ray.train.get_context().get_world_rank()
    use_gpu = torch.distributed.get_backend() == "nccl"
    if not use_gpu:  # Ray names the GPU that it gave, even one that this torch cannot use.
        os.environ.pop("ACCELERATE_TORCH_DEVICE", None)
    if ray.get_gpu_ids() and not use_gpu:
        torch.set_num_threads(cores_in_place_of(gpus=1))
        if rank == 0:
            config["steps"].put(FELL_BACK)
    fit: Fit = ray.get(config["fit"])
    guarded(fit.run, _Context(rank, use_gpu=use_gpu, steps=config["steps"]))


@dataclass(frozen=True, kw_only=True)
class _Context(Context):
    steps: Queue

    keeps_checkpoints: ClassVar[bool] = True

    def report(self, step: int) -> None:
        if self.rank == 0:
            self.steps.put_nowait(step)

    def checkpoint(self, folder: Path | None) -> None:
        ray.train.report({}, ray.train.Checkpoint.from_directory(folder) if folder else None)

    @contextmanager
    def last_checkpoint(self) -> Iterator[Path | None]:
        if (checkpoint := ray.train.get_checkpoint()) is None:
            yield None
        else:
            with checkpoint.as_directory() as folder:
                yield Path(folder)


def _backend(worker_group: Any) -> str:
    """Choose how the workers exchange gradients. They use GPUs only if every one of them can."""
    return "nccl" if all(worker_group.execute(has_gpu)) else "gloo"


@dataclass
class _Remote(TorchConfig):
    """Workers on a cluster. Ray would choose NCCL for any that were given GPUs."""

    @property
    def backend_cls(self) -> type["_RemoteBackend"]:
        return _RemoteBackend


class _RemoteBackend(ray_torch._TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        super().on_start(worker_group, replace(backend_config, backend=_backend(worker_group)))


@dataclass
class _Local(TorchConfig):
    """Workers on one machine meet through a file: torch's own meeting point is open to all."""

    meeting: str = ""

    @property
    def backend_cls(self) -> type["_LocalBackend"]:
        return _LocalBackend


class _LocalBackend(ray_torch._TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(ray_torch._set_torch_distributed_env_vars)
        worker_group.execute(_meet, _backend(worker_group), backend_config.meeting)


def _meet(backend: str, path: str) -> None:
    torch.distributed.init_process_group(
        backend,
        init_method=f"file://{path}",
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
