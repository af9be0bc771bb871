"""Run a torch fit on Ray Train's workers."""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer
from ray.util.queue import Empty, Queue

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import absolute, filesystem, is_remote
from harken.corpus.io.scratch import scratch
from harken.jobs.output.terminal import console, progress
from harken.jobs.runtime.gpus import FELL_BACK, cores_in_place_of, has_gpu
from harken.jobs.runtime.private_ray import torch_config
from harken.jobs.runtime.ray_train import PATIENCE, cores_each, run
from harken.jobs.runtime.resources import Capacity
from harken.jobs.runtime.tasks import guarded
from harken.models.context import Context
from harken.models.networks.loop import Fit

# With fewer rows than this to each worker, a step is mostly waiting.
_ROWS_PER_WORKER = 12


def train(fit: Fit, location: str, workers: int | None, capacity: Capacity) -> list[float]:
    """Train the fit's network, leave its best weights in it, and give each epoch's score.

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
        meeting_file = None if capacity.is_cluster else str(meeting / "store")
        trainer = TorchTrainer(
            _work,
            train_loop_config={"fit": ray.put(fit), "steps": steps, "marker": marker},
            torch_config=torch_config(has_gpu, meeting_file),
            scaling_config=_scaling(workers, fit.schedule.batch_size, capacity),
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
    """Leave a file by which a worker on another node can tell that it shares the folder."""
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


def _scaling(workers: int | None, batch_size: int, capacity: Capacity) -> ray.train.ScalingConfig:
    if workers is None:
        workers = max(1, min(capacity.gpus or capacity.cpus, batch_size // _ROWS_PER_WORKER))
    if capacity.gpus:
        capacity.refuse_beyond("--workers", workers, gpus_each=1)
        return ray.train.ScalingConfig(num_workers=workers, use_gpu=True)
    cores = cores_each(workers, capacity)
    return ray.train.ScalingConfig(num_workers=workers, resources_per_worker={"CPU": cores})


def _work(config: dict[str, Any]) -> None:
    marker = config["marker"]
    if marker and not marker.exists():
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
    guarded(fit.run, _WorkerContext(rank, use_gpu=use_gpu, steps=config["steps"]))


@dataclass(frozen=True, kw_only=True)
class _WorkerContext(Context):
    steps: Queue

    keeps_checkpoints: ClassVar[bool] = True

    def report(self, step: int) -> None:
        if self.rank == 0:
            self.steps.put_nowait(step)

    def checkpoint(self, folder: Path | None) -> None:
        ray.train.report({}, ray.train.Checkpoint.from_directory(folder) if folder else None)

    @contextmanager
    def last_checkpoint(self) -> Iterator[Path | None]:
        checkpoint = ray.train.get_checkpoint()
        if checkpoint is None:
            yield None
        else:
            with checkpoint.as_directory() as folder:
                yield Path(folder)
