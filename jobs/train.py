"""`harken train`: cross-validate a recipe, fit it on all the labels, and save the model."""

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.jobs.runtime.resources import Placement
from harken.jobs.runtime.session import Session
from harken.jobs.training.executors import choose_executor
from harken.jobs.training.extraction import extract_study
from harken.jobs.training.finish import TrainResult, save, validate_and_fit
from harken.jobs.training.forecasters import read_timelines
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.setup import load_labelled, make_folds
from harken.models.saving.folder import check_room


def train(
    inputs: Inputs,
    out: str | None,
    *,
    recipe: str | None = None,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    workers: int = 1,
    unlabelled: list[str] | None = None,
    placement: Placement | None = None,
) -> TrainResult:
    """Train a model, and write it to `out` if that is given.

    `unlabelled` names timelines for a recipe's forecaster to learn from.
    """
    fit = fit or FitOptions()
    names = [recipe] if recipe else []
    if out is not None:
        check_room(out)
    with Session(placement) as session:
        recipes, dataset = load_labelled(inputs, names, reading=reading, labels=labels, fit=fit)
        if unlabelled and dataset.unit == "post":
            raise UsageError("To learn labels for posts from --unlabeled, use harken self-train.")
        study = make_folds(dataset, recipes, fit)
        timelines = read_timelines(dataset, recipes, SelfTrainingOptions(unlabelled), session)

        executor = choose_executor(
            session,
            dataset,
            recipes,
            workers=workers,
            checkpoints=fit.checkpoints,
            out=out,
            has_much_to_do=timelines is not None,
        )
        study = extract_study(study, dataset, recipes, session, executor, timelines)
        fitted = validate_and_fit(study, recipes[0], executor)
        return save(fitted, dataset, study, session, out)
