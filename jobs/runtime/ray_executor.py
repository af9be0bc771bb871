"""Run a job's fits and predictions on Ray: in tasks, in actors, or through Ray Train."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import ray
from joblib import cpu_count

from harken.corpus.io.scratch import scratch
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.jobs.output.terminal import progress
from harken.jobs.runtime import actors, tasks
from harken.jobs.runtime.attempts import Attempt, ignoring_attempt
from harken.jobs.runtime.batch_file import BatchFile
from harken.jobs.runtime.resources import Capacity, Placement, PoolSize
from harken.models.context import Context
from harken.models.executor import SLOW_BATCH_ROWS, Executor, Progress, is_worth_ray
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.recipes.schema import Recipe
from harken.models.validation.search import Search, Trials

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit

_Shared = TypeVar("_Shared")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# An actor has the packed weights, in half precision, and the network.
_COPIES_OF_A_MODEL = 4


@dataclass(frozen=True, kw_only=True)
class RayExecutor(Executor):
    """The executor of a job that has reached Ray. Train and Tune are imported only when used."""

    placement: Placement
    is_cluster: bool
    workers: int | None = 1
    """How many share one fit. None is as many as a network's batch can keep busy."""
    checkpoints: str = ""
    """The folder or URL where transformers keep their unfinished fits."""
    progress: Progress = progress
    _streams: list[Generator[Any, None, None]] = field(default_factory=list)

    def capacity(self) -> Capacity:
        """Ask what the machine or the cluster has now."""
        return Capacity.of(ray.cluster_resources(), self.placement, is_cluster=self.is_cluster)

    def close(self) -> None:
        """End the actors whose results were not all read."""
        while self._streams:
            self._streams.pop().close()

    def map(
        self, function: Callable[[_Shared, _Item], _Result], shared: _Shared, items: Iterable[_Item]
    ) -> Iterator[_Result]:
        return tasks.map_tasks(function, shared, items, self.capacity)

    def map_folds(
        self,
        function: Callable[[_Shared, Recipe, _Item, Executor], _Result],
        shared: _Shared,
        folds: Sequence[tuple[Recipe, _Item]],
    ) -> Iterator[_Result]:
        """Fit quick folds side by side in tasks. Each slow one takes all the workers in turn."""
        quick = [(recipe, item) for recipe, item in folds if not recipe.is_slow]
        results = self.map(partial(_in_a_task, function), shared, quick)
        for recipe, item in folds:
            yield function(shared, recipe, item, self) if recipe.is_slow else next(results)

    def fit(self, recipe: Recipe, extracts: Extracts, rows: TrainingRows, seed: int) -> Pipeline:
        """Fit each transformer in a run of Ray Train that can resume, and all else together."""
        pipeline = Pipeline(recipe)
        quick = [leaf for leaf in pipeline.leaves() if not leaf.recipe.is_slow]
        if quick and self.is_cluster:
            from harken.jobs.runtime.quick_train import fit_on_workers

            fit_on_workers(quick, extracts, rows, seed, self.workers or 1, self.capacity())
        else:
            in_place = Executor(context=Context(threads=cpu_count()))
            for leaf in quick:
                leaf.load_state(in_place.fit(leaf.recipe, extracts, rows, seed).state())

        context = _DriverContext(workers=self.workers or 1, executor=self)
        for leaf in pipeline.leaves():
            if leaf.recipe.is_slow:
                leaf.fit(extracts, rows, seed, context)
        return pipeline

    def check_workers(self, recipe: Recipe) -> None:
        """Refuse more workers than there is room for, before the work and not after it."""
        gpus_each = 1 if recipe.is_slow and self.capacity().gpus else 0
        if recipe.is_slow or recipe.parallel:
            self.capacity().refuse_beyond("--workers", self.workers or 1, gpus_each)

    def train(self, fit: "Fit", name: str) -> list[float]:
        """Train a network on Ray Train, and give each epoch's validation score."""
        from harken.jobs.runtime import torch_train

        return torch_train.train(fit, f"{self.checkpoints}/{name}", self.workers, self.capacity())

    def with_every_worker(self) -> "RayExecutor":
        return replace(self, workers=None)

    def run_trials(self, search: Search, trials: Trials, total: int) -> None:
        """Add trials with Ray Tune until there are `total`."""
        from harken.jobs.runtime.search import run_trials

        run_trials(search, trials, total, self.capacity())

    def predict(
        self,
        method: Callable[[Pipeline, Extracts], Matrix],
        pipeline: Pipeline,
        extracts: Extracts,
        rows: Rows,
    ) -> Matrix:
        """Run a slow pipeline in actors, if it has enough rows to be worth their start."""
        if not (pipeline.recipe.is_slow and is_worth_ray(pipeline.recipe, len(rows))):
            return super().predict(method, pipeline, extracts, rows)

        views = pipeline.recipe.views
        batches = (
            (start, {view.extraction: extracts[view][rows[start:stop]] for view in views})
            for start in range(0, len(rows), SLOW_BATCH_ROWS)
            for stop in [start + SLOW_BATCH_ROWS]
        )
        outputs: dict[int, Matrix] = {}
        with self.progress("Predicting", "examples", len(rows)) as show:
            for start, output in self.scan(partial(_predict, method, pipeline), batches, pipeline):
                outputs[start] = output
                show(sum(map(len, outputs.values())))
        return np.concatenate([outputs[start] for start in sorted(outputs)])

    def scan(
        self, work: Callable[[_Item], _Result], batches: Iterable[_Item], pipeline: Pipeline
    ) -> Iterator[_Result]:
        """Run the work in actors, which are on GPUs if the pipeline is slow and there are any."""
        if isinstance(batches, BatchFile):
            yield from self._scan_file(work, batches, pipeline)
        elif pipeline.recipe.is_slow:
            with scratch() as folder:
                file = BatchFile.write(folder / "batches", map(pickle.dumps, batches))
                yield from self._scan_file(work, file, pipeline)
        else:
            yield from super().scan(work, batches, pipeline)

    def pool_size(self, *, items: int, size: int, model_bytes: int) -> PoolSize:
        """Plan the actors that run a transformer."""
        return PoolSize.of(
            self.capacity(), self.placement, items=items, size=size, model_bytes=model_bytes
        )

    def through_actors(
        self,
        start: actors.Start,
        parts: actors.Parts,
        size: PoolSize,
        *,
        most_crashes: int = 3,
        prepare: Callable[[Any], Any] | None = None,
    ) -> Iterator[Any]:
        """Stream the parts' batches through actors that end with the session at the latest."""
        stream = actors.through_actors(
            start,
            parts,
            size,
            is_cluster=self.is_cluster,
            most_crashes=most_crashes,
            prepare=prepare,
        )
        self._streams.append(stream)
        return stream

    def _scan_file(
        self, work: Callable[[Any], _Result], file: BatchFile, pipeline: Pipeline
    ) -> Iterator[_Result]:
        if not len(file):
            return iter(())
        if pipeline.recipe.is_slow:
            model_bytes = _COPIES_OF_A_MODEL * pipeline.state_bytes
            size = self.pool_size(items=len(file), size=file.size, model_bytes=model_bytes)
            return self.through_actors(partial(_start_with_threads, work), file.parts(), size)

        count = min(len(file), self.capacity().cpus)
        batch_bytes = file.size // len(file)
        size = PoolSize(gpus=0, actors=count, most=count, threads=1, batch_bytes=batch_bytes)
        return self.through_actors(lambda _: ignoring_attempt(work), file.parts(), size)


@dataclass(frozen=True, kw_only=True)
class _DriverContext(Context):
    """Hands a transformer's training loop to Ray Train's workers."""

    executor: RayExecutor

    def train(self, fit: "Fit", name: str) -> None:
        self.executor.train(fit, name)


def _in_a_task(
    function: Callable[[_Shared, Recipe, _Item, Executor], _Result],
    shared: _Shared,
    fold: tuple[Recipe, _Item],
) -> _Result:
    recipe, item = fold
    return function(shared, recipe, item, Executor())


def _start_with_threads(
    work: Callable[[Any], _Result], size: PoolSize
) -> Callable[[Any, Attempt], _Result]:
    import torch

    torch.set_num_threads(size.threads)
    return ignoring_attempt(work)


def _predict(
    method: Callable[[Pipeline, Extracts], Matrix],
    pipeline: Pipeline,
    batch: tuple[int, dict[str, Matrix]],
) -> tuple[int, Matrix]:
    start, extracted = batch
    return start, method(pipeline, Extracts.of_rows(extracted))
