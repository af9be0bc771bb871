"""`harken tune`: search a recipe's settings, and train a model with the best."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import ReadOptions
from harken.jobs import self_train, train
from harken.jobs.training.forecasters import forecasters
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import Setup
from harken.jobs.training.trials import Trials
from harken.jobs.training.unlabelled import SAMPLE, Unlabelled
from harken.models.recipes.files import changed, setting
from harken.models.recipes.schema import Recipe
from harken.models.recipes.search_space import Range, Space, Value, for_levels
from harken.models.saving.folder import TRIALS, check_room

_SELF_TRAINING: Space = {
    "self_training.rounds": Range(low=1, high=5),
    "self_training.per_round": Range(low=50, high=2000, log=True),
    "self_training.weight": Range(low=0.05, high=1.0, log=True),
}


@dataclass(frozen=True)
class TuneResult(train.TrainResult):
    trials: int
    resumed: int
    stopped_early: int
    best: dict[str, Value]

    def __str__(self) -> str:
        resumed = f", {self.resumed} from an earlier run" if self.resumed else ""
        return "\n".join(
            [
                f"{self.trials} trials{resumed}, of which {self.stopped_early} were stopped early. "
                f"They are listed in {self.out}/{TRIALS}. The best:",
                *(
                    f"  {path} = {value:.4g}" if type(value) is float else f"  {path} = {value}"
                    for path, value in self.best.items()
                ),
                "",
                super().__str__(),
            ]
        )


def tune(
    inputs: Sequence[str],
    out: str,
    recipe: str | None = None,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    workers: int = 1,
    total: int = 30,
    pool: SelfTrainingOptions | None = None,
) -> TuneResult:
    check_room(out)
    setup = Setup.of(inputs, [recipe] if recipe else [], reading, labels, fit, pool)
    [base] = setup.recipes
    space = _space(setup)
    with ExitStack() as ray:
        sample, whole = Unlabelled.read(setup, ray, SAMPLE), Unlabelled.read(setup, ray)
        setup = setup.extracted(ray, workers, out)
        from harken.jobs.runtime.search import search

        trials = Trials.resumed(out, setup.fingerprint(base, sample and sample.fingerprint))
        if (resumed := len(trials.rows)) < total:
            study = (sample.sampled_into(setup, ray) if sample else setup).study
            search(study, base, space, _start(base, space), trials, total)
        note = (
            f"the same folds chose the best of {len(trials.rows)} trials, so the figures flatter "
            "it; `harken evaluate` on other labels does not"
        )
        best = changed(base, trials.best.settings)
        if whole:
            done = self_train.finish(setup, best, whole, out, ray, notes=(note,))
            own = {field.name: getattr(done, field.name) for field in fields(train.TrainResult)}
            trained = train.TrainResult(**own).noting(done.outcome)
        else:
            trained = train.finish(setup, best, out, note)
    return TuneResult(
        **vars(trained),
        trials=len(trials.rows),
        resumed=resumed,
        stopped_early=sum(trial.folds < trained.folds for trial in trials.rows),
        best=trials.best.settings,
    )


def _space(setup: Setup) -> Space:
    """Each value at an end of it must give a recipe that reads the same examples."""
    [recipe], levels, with_pool = setup.recipes, len(setup.study.levels), bool(setup.pool)
    if with_pool and recipe.self_training.procedure == "paper":
        raise UsageError("The paper's procedure has no settings to search.")
    own = {p: v for p, v in recipe.search.items() if p.startswith("self_training.") == with_pool}
    if not (space := for_levels(own or (_SELF_TRAINING if with_pool else {}), levels)):
        raise UsageError(f"The recipe {recipe.name} has no [search] table, so there is no tuning.")
    for path, values in space.items():
        for each in (changed(recipe, {path: value}) for value in values.extremes):
            if (each.level, each.folds) != (recipe.level, recipe.folds):
                raise UsageError(f"Trials share their examples and folds, so none can vary {path}.")
            if _sources(each, setup) != _sources(recipe, setup):
                raise UsageError(f"Trials start from the same weights, so none can vary {path}.")
    return space


def _sources(recipe: Recipe, setup: Setup) -> set[str]:
    backbones = {each.source for each in recipe.transformers}
    return backbones.union(forecasters([recipe]) if setup.timelines else ())


def _start(recipe: Recipe, space: Space) -> dict[str, Value]:
    """The recipe's own settings, or the nearest in the space. A weight that is not stated is 1."""
    own = {path: setting(recipe, path) for path in space}
    return {path: space[path].nearest(1 if value is None else value) for path, value in own.items()}
