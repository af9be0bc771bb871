"""`harken tune`: search a recipe's settings, and train a model with the best."""

from dataclasses import dataclass, field

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.jobs.output.results import INLINE
from harken.jobs.runtime.resources import Placement
from harken.jobs.runtime.session import Session
from harken.jobs.training.executors import choose_executor
from harken.jobs.training.extraction import extract_study, run_fingerprint
from harken.jobs.training.finish import TrainResult, save, validate_and_fit
from harken.jobs.training.forecasters import forecasters, read_timelines
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.self_training import check_folds, self_train_and_save
from harken.jobs.training.setup import load_labelled, make_folds
from harken.jobs.training.unlabelled import SAMPLE, extract_candidates, find_eligible, in_memory
from harken.jobs.training.unlabelled_input import read_beside
from harken.models.recipes.files import changed
from harken.models.recipes.schema import Recipe
from harken.models.recipes.search_space import Range, Space, Value, for_levels
from harken.models.saving.folder import TRIALS, check_room
from harken.models.validation.search import Search, Trials

_SELF_TRAINING: Space = {
    "self_training.rounds": Range(low=1, high=5),
    "self_training.per_round": Range(low=50, high=2000, log=True),
    "self_training.weight": Range(low=0.05, high=1.0, log=True),
}


@dataclass(frozen=True)
class TuneResult:
    """The model of the best trial, and how the search went."""

    trained: TrainResult = field(metadata=INLINE)
    trials: int
    resumed: int
    stopped_early: int
    best: dict[str, Value]

    def __str__(self) -> str:
        resumed = f", {self.resumed} from an earlier run" if self.resumed else ""
        lines = [
            f"{self.trials} trials{resumed}, of which {self.stopped_early} were stopped early. "
            f"They are listed in {self.trained.out}/{TRIALS}. The best:"
        ]
        for path, value in self.best.items():
            lines.append(
                f"  {path} = {value:.4g}" if type(value) is float else f"  {path} = {value}"
            )
        return "\n".join([*lines, "", str(self.trained)])


def tune(
    inputs: Inputs,
    out: str,
    *,
    recipe: str | None = None,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    self_training: SelfTrainingOptions | None = None,
    workers: int = 1,
    total: int = 30,
    placement: Placement | None = None,
) -> TuneResult:
    """Run trials until `out` lists `total` of them, and write the best one's model there.

    With unlabelled posts, the settings of self-training are searched on a sample of those.
    """
    fit = fit or FitOptions()
    self_training = self_training or SelfTrainingOptions()
    names = [recipe] if recipe else []
    check_room(out)
    with Session(placement) as session:
        recipes, dataset = load_labelled(
            inputs, names, reading=reading, labels=labels, fit=fit, self_training=self_training
        )
        [base] = recipes
        study = make_folds(dataset, recipes, fit)
        timelines = read_timelines(dataset, recipes, self_training, session)
        self_trains = bool(self_training.unlabeled) and timelines is None
        space = _space(base, len(study.levels), self_trains=self_trains)
        _check_space(base, space, shares_forecasters=timelines is not None)

        sample = None
        if self_trains:
            check_folds(study)
            given = read_beside(dataset, self_training, session)
            sample = find_eligible(given, dataset, recipes, session, most=SAMPLE)
        executor = choose_executor(
            session,
            dataset,
            recipes,
            workers=workers,
            checkpoints=fit.checkpoints,
            out=out,
            has_much_to_do=True,
        )
        study = extract_study(study, dataset, recipes, session, executor, timelines)

        fingerprint = run_fingerprint(study, dataset, base, sample.fingerprint if sample else None)
        trials = Trials.read(out, fingerprint)
        resumed = len(trials.rows)
        if resumed < total:
            candidates = None
            if sample:
                candidates = extract_candidates(sample, dataset, recipes, session, executor)
                candidates = in_memory(candidates)
            session.ray().run_trials(Search(study, base, space, candidates), trials, total)

        dataset.account.note_on_model(
            f"the same folds chose the best of {len(trials.rows)} trials, so the figures flatter "
            "it; `harken evaluate` on other labels does not"
        )
        best = changed(base, trials.best.settings)
        if self_trains:
            eligible = find_eligible(given, dataset, recipes, session)
            result = self_train_and_save(
                study,
                best,
                dataset,
                eligible,
                session=session,
                executor=executor,
                out=out,
                workers=workers,
            )
            dataset.account.notes.insert(0, result.outcome)
            trained = result.trained
        else:
            trained = save(validate_and_fit(study, best, executor), dataset, study, session, out)

    return TuneResult(
        trained=trained,
        trials=len(trials.rows),
        resumed=resumed,
        stopped_early=sum(trial.folds < trained.folds for trial in trials.rows),
        best=trials.best.settings,
    )


def _space(recipe: Recipe, levels: int, *, self_trains: bool) -> Space:
    """Take the recipe's settings of self-training if it self-trains, and otherwise the others."""
    if self_trains and recipe.self_training.procedure == "paper":
        raise UsageError("The paper's procedure has no settings to search.")
    space = {
        path: values
        for path, values in recipe.search.items()
        if path.startswith("self_training.") == self_trains
    }
    if self_trains and not space:
        space = _SELF_TRAINING
    if not space:
        raise UsageError(f"The recipe {recipe.name} has no [search] table, so there is no tuning.")
    return for_levels(space, levels)


def _check_space(recipe: Recipe, space: Space, *, shares_forecasters: bool) -> None:
    """Refuse a setting that, at either end, would change what all the trials share."""

    def pretrained(recipe: Recipe) -> set[str]:
        backbones = {transformer.source for transformer in recipe.transformers}
        return backbones.union(forecasters([recipe]) if shares_forecasters else ())

    for path, values in space.items():
        for value in values.extremes:
            varied = changed(recipe, {path: value})
            if (varied.level, varied.folds) != (recipe.level, recipe.folds):
                raise UsageError(f"Trials share their examples and folds, so none can vary {path}.")
            if pretrained(varied) != pretrained(recipe):
                raise UsageError(f"Trials start from the same weights, so none can vary {path}.")
