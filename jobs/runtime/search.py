"""Search a recipe's space with Ray Tune and Optuna. A weak trial is stopped early."""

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
from harken.jobs.runtime.capacity import Capacity
from harken.jobs.runtime.gpus import FELL_BACK, cores_in_place_of, has_gpu
from harken.jobs.runtime.tasks import guarded, unwrapped
from harken.jobs.training.trials import Trial, Trials
from harken.models.context import Context
from harken.models.executor import Fitter
from harken.models.recipes.files import changed
from harken.models.recipes.schema import Recipe
from harken.models.recipes.search_space import Choices, Range, Space, Value
from harken.models.validation.study import Study

_QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Tune would take Ctrl-C for the end of the search, and the best so far would be saved.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}
# With more at once, Optuna would learn from too few finished trials.
_MOST_AT_ONCE = 8
_MOST_EPOCHS = 10_000


def search(
    study: Study, recipe: Recipe, space: Space, start: dict[str, Value], trials: Trials, total: int
) -> None:
    """Add trials until there are `total`. The first of all has the settings `start`."""
    os.environ.update(_QUIET)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    searcher = OptunaSearch(
        {path: _distribution(values) for path, values in space.items()},
        "macro_f1",
        "max",
        points_to_evaluate=None if trials.rows else [start],
        # The same seed would draw the finished trials again.
        sampler=optuna.samplers.TPESampler(seed=study.seed + len(trials.rows), n_startup_trials=6),
    )
    for row in trials.rows:
        searcher.add_evaluated_point(row.settings, row.macro_f1)
    folds, trial = len(study.folds), tune.with_parameters(_trial, study=study, recipe=recipe)
    room = Capacity.now()
    if recipe.is_slow and room.gpus:
        trial = tune.with_resources(trial, {"cpu": 1, "gpu": 1})
    # A step is a fold or, with a holdout, an epoch.
    first, last = max(1, round(folds / 3)), folds if folds > 1 else _MOST_EPOCHS
    with scratch() as folder, progress("Tuning", "trials", total) as show:
        results = tune.Tuner(
            trial,
            tune_config=tune.TuneConfig(
                metric="macro_f1",
                mode="max",
                search_alg=searcher,
                scheduler=ASHAScheduler(max_t=last, grace_period=first, reduction_factor=2),
                num_samples=total - len(trials.rows),
                max_concurrent_trials=min(_MOST_AT_ONCE, room.cpus),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(folder),
                verbose=0,
                callbacks=[_Keeper(trials, show)],
                failure_config=tune.FailureConfig(fail_fast=True),
            ),
        ).fit()
        with unwrapped():
            for error in results.errors:
                raise error
    if len(trials.rows) < total:
        raise JobError("The search ended early. Run the same command to resume it.")


def _distribution(values: Range | Choices) -> distributions.BaseDistribution:
    if isinstance(values, Choices):
        return distributions.CategoricalDistribution(values.choices)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return distributions.IntDistribution(values.low, values.high, values.log)
    return distributions.FloatDistribution(values.low, values.high, values.log)


def _trial(settings: dict[str, Value], study: Study, recipe: Recipe) -> None:
    own, folds = changed(recipe, settings), []
    kind = _ByEpoch if len(study.folds) == 1 else Context
    fitter = Fitter(own, study.seed, kind(use_gpu=has_gpu()))
    if _has_failed_gpu():
        import torch

        torch.set_num_threads(cores_in_place_of(gpus=1))
    for number in range(len(study.folds)):
        folds.append(guarded(study.run_fold, own, number, fitter))
        _report(guarded(study.rough_score, own, folds), len(folds))


def _report(macro_f1: float, folds: int) -> None:
    tune.report({"macro_f1": macro_f1, "folds": folds, "has_failed_gpu": _has_failed_gpu()})


def _has_failed_gpu() -> bool:
    return bool(ray.get_gpu_ids()) and not has_gpu()


class _ByEpoch(Context):
    def scored(self, best: float) -> None:
        _report(best, folds=0)


class _Keeper(tune.Callback):
    def __init__(self, trials: Trials, show: Callable[[int], None]) -> None:
        self.trials, self.show = trials, show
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
