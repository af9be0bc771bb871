"""Fit a recipe on Ray Train's workers. Boosters and transformers share the rows among them."""

from dataclasses import dataclass
from typing import Any

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from corpus.scratch import scratch
from featurize.extracts import Extracts
from jobs.ray_train import PATIENCE, cores_each, run
from jobs.tasks import guarded
from jobs.terminal import progress
from models.context import Context
from models.pipeline import Lesson, Pipeline
from models.recipe import Recipe


@dataclass(frozen=True)
class _Job:
    pipelines: list[Pipeline]
    extracts: Extracts
    lesson: Lesson
    seed: int


def fit(recipe: Recipe, extracts: Extracts, lesson: Lesson, seed: int, means: Context) -> Pipeline:
    """Each transformer has a run of its own, from which it can resume. All else shares one."""
    pipeline = Pipeline(recipe)
    if quick := [leaf for leaf in pipeline.leaves() if not leaf.recipe.transformers]:
        fitted = _fit_quick(_Job(quick, extracts, lesson, seed), means.workers)
        for leaf, own in zip(quick, fitted, strict=True):
            vars(leaf).update(vars(own))
    for leaf in pipeline.leaves():
        if leaf.recipe.transformers:
            leaf.fit(extracts, lesson, seed, means)
    return pipeline


def _fit_quick(job: _Job, workers: int) -> list[Pipeline]:
    parallel = any(each.recipe.parallel for each in job.pipelines)
    workers = min(workers, len(job.lesson.y)) if parallel else 1
    # The number of threads changes the last digits of other estimators, but not of a booster.
    threads = cores_each(workers) if parallel else 1
    backend = None
    if workers > 1:
        from jobs.booster_backend import BoosterConfig

        backend = BoosterConfig()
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
    own, network = ray.train.get_context(), {}
    if own.get_world_size() > 1:
        from ray.train.lightgbm import get_network_params

        network = get_network_params()
    context = Context(
        own.get_world_rank(), own.get_world_size(), config["threads"], lightgbm=network
    )
    for pipeline in job.pipelines:
        guarded(pipeline.fit, job.extracts, job.lesson, job.seed, context)
    return None if context.rank else job.pipelines
