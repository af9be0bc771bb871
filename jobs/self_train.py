"""`harken self-train`: improve a model with pseudo-labels, or hand it back as it was."""

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import Inputs
from harken.corpus.reading.options import ReadOptions
from harken.jobs.runtime.resources import Placement
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.store_models import fits, load_model
from harken.jobs.training.executors import choose_executor
from harken.jobs.training.extraction import extract_study
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.training.self_training import SelfTrainResult, check_folds, self_train_and_save
from harken.jobs.training.setup import load_labelled, make_folds
from harken.jobs.training.teacher import unseen_by
from harken.jobs.training.unlabelled import find_eligible
from harken.jobs.training.unlabelled_input import read_beside
from harken.models.saving.folder import check_room


def self_train(
    inputs: Inputs,
    out: str,
    *,
    self_training: SelfTrainingOptions,
    recipe: str | None = None,
    reading: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    fit: FitOptions | None = None,
    workers: int = 1,
    to_label: int = 100,
    teacher: str | None = None,
    placement: Placement | None = None,
) -> SelfTrainResult:
    """Train a model on the labels, then in rounds on pseudo-labels, and write it to `out`."""
    if not self_training.unlabeled:
        raise UsageError("Name the pool to learn from with --unlabeled INPUT.")
    fit = fit or FitOptions()
    names = [recipe] if recipe else []
    check_room(out)
    with Session(placement) as session:
        [student], dataset = load_labelled(
            inputs, names, reading=reading, labels=labels, fit=fit, self_training=self_training
        )
        if dataset.unit != "post":
            raise UsageError(
                "Self-training takes a recipe for posts. Use harken train --unlabeled."
            )
        study = make_folds(dataset, [student], fit)

        recipes = [student]
        saved_teacher = load_model(teacher) if teacher else None
        if saved_teacher:
            study = unseen_by(saved_teacher, study, dataset.account)
            recipes.append(saved_teacher.model.recipe)
            if saved_teacher.affect and not fits(saved_teacher, dataset.affect):
                raise UsageError("--teacher was trained with another affect model than this run's.")
        check_folds(study)
        given = read_beside(dataset, self_training, session)
        eligible = find_eligible(given, dataset, recipes, session)

        executor = choose_executor(
            session,
            dataset,
            [student],
            workers=workers,
            checkpoints=fit.checkpoints,
            out=out,
            has_much_to_do=True,
        )
        return self_train_and_save(
            extract_study(study, dataset, recipes, session, executor),
            student,
            dataset,
            eligible,
            session=session,
            executor=executor,
            out=out,
            workers=workers,
            to_label=to_label,
            teacher=saved_teacher,
        )
