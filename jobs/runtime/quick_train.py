"""Fit the estimators that have no transformer on a cluster's workers, through Ray Train."""

from dataclasses import dataclass
from typing import Any

import ray
import ray.train

from harken.corpus.io.scratch import scratch
from harken.featurize.blocks.extracts import Extracts
from harken.jobs.output.terminal import progress
from harken.jobs.runtime.private_ray import plain_trainer
from harken.jobs.runtime.ray_train import PATIENCE, cores_each, run
from harken.jobs.runtime.resources import Capacity
from harken.jobs.runtime.tasks import guarded
from harken.models.context import Context
from harken.models.pipeline import Pipeline, TrainingRows


@dataclass(frozen=True)
class _Job:
    pipelines: list[Pipeline]
    extracts: Extracts
    rows: TrainingRows
    seed: int
    threads: int


def fit_on_workers(
    pipelines: list[Pipeline],
    extracts: Extracts,
    rows: TrainingRows,
    seed: int,
    workers: int,
    capacity: Capacity,
) -> None:
    """Fit the pipelines in one run. Only XGBoost shares its rows among several workers.

    Its workers listen on every network interface, and no setting stops that. That is why this is
    only for a cluster, whose nodes do so anyway. On one machine, threads use the same cores.
    """
    recipes = [pipeline.recipe for pipeline in pipelines]
    workers = min(workers, len(rows.y)) if any(recipe.parallel for recipe in recipes) else 1
    # The number of threads changes the last digits of other estimators, but not of a booster.
    threads = cores_each(workers, capacity) if any(recipe.threaded for recipe in recipes) else 1
    backend = None
    if workers > 1:
        from ray.train.xgboost import XGBoostConfig

        backend = XGBoostConfig()

    with scratch() as folder, progress("Fitting", "steps"):
        trainer = plain_trainer(
            _work,
            train_loop_config={"job": ray.put(_Job(pipelines, extracts, rows, seed, threads))},
            backend_config=backend,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, resources_per_worker={"CPU": threads}
            ),
            run_config=ray.train.RunConfig(storage_path=str(folder), failure_config=PATIENCE),
        )
        states = run(trainer).return_value
    for pipeline, state in zip(pipelines, states, strict=True):
        pipeline.load_state(state)


def _work(config: dict[str, Any]) -> list[Any] | None:
    job: _Job = ray.get(config["job"])
    worker = ray.train.get_context()
    context = Context(worker.get_world_rank(), worker.get_world_size(), job.threads)
    for pipeline in job.pipelines:
        guarded(pipeline.fit, job.extracts, job.rows, job.seed, context)
    return None if context.rank else [pipeline.state() for pipeline in job.pipelines]
