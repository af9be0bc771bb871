"""Fit a recipe on Ray Train's workers. Transformers and XGBoost can share a fit among them."""

from dataclasses import dataclass
from typing import Any

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from harken.corpus.io.scratch import scratch
from harken.featurize.blocks.extracts import Extracts
from harken.jobs.output.terminal import progress
from harken.jobs.runtime.connection import is_embedded
from harken.jobs.runtime.ray_train import PATIENCE, cores_each, run
from harken.jobs.runtime.tasks import guarded
from harken.models.context import Context
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.recipes.schema import Recipe


@dataclass(frozen=True)
class _Job:
    pipelines: list[Pipeline]
    extracts: Extracts
    lesson: TrainingRows
    seed: int


def fit(
    recipe: Recipe, extracts: Extracts, lesson: TrainingRows, seed: int, means: Context
) -> Pipeline:
    """Each transformer has a run of its own, from which it can resume. All else shares one."""
    pipeline = Pipeline(recipe)
    if quick := [leaf for leaf in pipeline.leaves() if not leaf.recipe.is_slow]:
        fitted = _fit_quick(_Job(quick, extracts, lesson, seed), means.workers)
        for leaf, own in zip(quick, fitted, strict=True):
            leaf.load_state(own.state())
    for leaf in pipeline.leaves():
        if leaf.recipe.is_slow:
            leaf.fit(extracts, lesson, seed, means)
    return pipeline


def shares_boosting(recipe: Recipe) -> bool:
    """Tell whether several workers may fit the recipe's XGBoost.

    They listen on every network interface, and no setting stops that. So they run only on a
    cluster, whose nodes do so anyway. On one machine, threads use the same cores.
    """
    return recipe.parallel and not is_embedded()


def _fit_quick(job: _Job, workers: int) -> list[Pipeline]:
    recipes = [pipeline.recipe for pipeline in job.pipelines]
    workers = min(workers, len(job.lesson.y)) if any(map(shares_boosting, recipes)) else 1
    # The number of threads changes the last digits of other estimators, but not of a booster.
    threads = cores_each(workers) if any(recipe.threaded for recipe in recipes) else 1
    backend = None
    if workers > 1:
        from ray.train.xgboost import XGBoostConfig

        backend = XGBoostConfig()
    with scratch() as folder, progress("Fitting", "steps"):
        trainer = DataParallelTrainer(
            _work,
            train_loop_config={"job": ray.put(job), "threads": threads},
            backend_config=backend,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, resources_per_worker={"CPU": threads}
            ),
            run_config=ray.train.RunConfig(storage_path=str(folder), failure_config=PATIENCE),
        )
        pipelines: list[Pipeline] = run(trainer).return_value
    return pipelines


def _work(config: dict[str, Any]) -> list[Pipeline] | None:
    job: _Job = ray.get(config["job"])
    worker = ray.train.get_context()
    context = Context(worker.get_world_rank(), worker.get_world_size(), config["threads"])
    for pipeline in job.pipelines:
        guarded(pipeline.fit, job.extracts, job.lesson, job.seed, context)
    return None if context.rank else job.pipelines
