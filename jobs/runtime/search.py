"""Search a recipe's settings with Ray Tune and Optuna. A weak trial is stopped early."""

import os
from collections.abc import Callable
from typing import Any

import optuna
import ray
from optuna import distributions
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from harken.corpus.errors import JobError
from harken.corpus.io.scratch import scratch
from harken.jobs.output.terminal import console, progress
from harken.jobs.runtime.gpus import FELL_BACK, cores_in_place_of, has_gpu
from harken.jobs.runtime.resources import Capacity
from harken.jobs.runtime.tasks import guarded, unwrapped
from harken.models.context import Context
from harken.models.executor import Executor
from harken.models.recipes.files import changed
from harken.models.recipes.schema import Recipe
from harken.models.recipes.search_space import Choices, Range, Value
from harken.models.self_training.rounds import self_train
from harken.models.validation.search import Search, Trial, Trials
from harken.models.validation.study import run_fold

_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Tune would take Ctrl-C for the end of the search, and the best so far would be saved.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}
# With more at once, Optuna would learn from too few finished trials.
_MOST_AT_ONCE = 8
_MOST_EPOCHS = 10_000


def run_trials(search: Search, trials: Trials, total: int, capacity: Capacity) -> None:
    """Add trials until there are `total`. The first of all has the recipe's own settings."""
    os.environ.update(_SETTINGS)
    trial = tune.with_parameters(_trial, search=search)
    if search.recipe.is_slow and capacity.gpus:
        trial = tune.with_resources(trial, {"cpu": 1, "gpu": 1})

    # A step is a fold or, with a holdout, an epoch.
    folds = len(search.study.folds)
    scheduler = ASHAScheduler(
        max_t=folds if folds > 1 else _MOST_EPOCHS,
        grace_period=max(1, round(folds / 3)),
        reduction_factor=2,
    )
    with scratch() as folder, progress("Tuning", "trials", total) as show:
        results = tune.Tuner(
            trial,
            tune_config=tune.TuneConfig(
                metric="macro_f1",
                mode="max",
                search_alg=_searcher(search, trials),
                scheduler=scheduler,
                num_samples=total - len(trials.rows),
                max_concurrent_trials=min(_MOST_AT_ONCE, capacity.cpus),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(folder),
                verbose=0,
                callbacks=[_Recorder(trials, show)],
                failure_config=tune.FailureConfig(fail_fast=True),
            ),
        ).fit()
        if results.errors:
            with unwrapped():
                raise results.errors[0]
    if len(trials.rows) < total:
        raise JobError("The search ended early. Run the same command to resume it.")


def _searcher(search: Search, trials: Trials) -> OptunaSearch:
    """Set Optuna up, and tell it of the trials of an earlier run."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # The same seed would draw the finished trials again.
    seed = search.study.seed + len(trials.rows)
    searcher = OptunaSearch(
        {path: _distribution(values) for path, values in search.space.items()},
        metric="macro_f1",
        mode="max",
        points_to_evaluate=None if trials.rows else [search.first_settings()],
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6),
    )
    for row in trials.rows:
        searcher.add_evaluated_point(row.settings, row.macro_f1)
    return searcher


def _distribution(values: Range | Choices) -> distributions.BaseDistribution:
    if isinstance(values, Choices):
        return distributions.CategoricalDistribution(values.choices)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return distributions.IntDistribution(values.low, values.high, values.log)
    return distributions.FloatDistribution(values.low, values.high, values.log)


def _trial(settings: dict[str, Value], search: Search) -> None:
    if _has_failed_gpu():
        import torch

        torch.set_num_threads(cores_in_place_of(gpus=1))
    guarded(_measure, changed(search.recipe, settings), search)


def _measure(recipe: Recipe, search: Search) -> None:
    study = search.study
    if search.candidates is not None:
        # All the folds judge each round together, so such a trial cannot be stopped early.
        executor = Executor(context=Context(use_gpu=has_gpu()))
        outcome = self_train(study, recipe, search.candidates, executor)
        _report(outcome.validation.metrics.macro_f1, folds=len(study.folds))
        return

    kind = _ReportingEpochs if len(study.folds) == 1 else Context
    executor = Executor(context=kind(use_gpu=has_gpu()))
    outputs = []
    for number in range(len(study.folds)):
        outputs.append(run_fold(study, recipe, number, executor))
        _report(study.rough_score(recipe, outputs), folds=len(outputs))


def _report(macro_f1: float, folds: int) -> None:
    tune.report({"macro_f1": macro_f1, "folds": folds, "has_failed_gpu": _has_failed_gpu()})


def _has_failed_gpu() -> bool:
    return bool(ray.get_gpu_ids()) and not has_gpu()


class _ReportingEpochs(Context):
    def scored(self, best: float) -> None:
        _report(best, folds=0)


class _Recorder(tune.Callback):
    """Writes each finished trial down, and shows progress."""

    def __init__(self, trials: Trials, show: Callable[[int], None]) -> None:
        self.trials = trials
        self.show = show
        self.has_warned = False

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        if result.get("has_failed_gpu") and not self.has_warned:
            self.has_warned = True
            console.print(FELL_BACK)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        last = trial.last_result
        self.trials.add(Trial(trial.config, last["macro_f1"], last["folds"], last["time_total_s"]))
        self.show(len(self.trials.rows))

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its settings, and a progress bar cannot be.
