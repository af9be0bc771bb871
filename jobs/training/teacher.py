"""Let a saved model choose the pseudo-labels of `self-train`, in place of the student."""

from dataclasses import asdict, replace

import numpy as np
from safetensors.numpy import load, save

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file, replacing
from harken.jobs.output.account import Account
from harken.models.executor import Executor
from harken.models.recipes.schema import Recipe
from harken.models.saving.saved import SavedModel
from harken.models.self_training.candidates import Candidates
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.validation.folds import Folds
from harken.models.validation.study import Study

_FEWEST_JUDGES = 20


def unseen_by(teacher: SavedModel, study: Study, account: Account) -> Study:
    """Narrow the folds, so that rounds are judged only on labels that the teacher never met."""
    model = teacher.model
    if model.recipe.level != "post" or model.levels != study.levels:
        raise UsageError(f"--teacher takes a model that gives posts {', '.join(study.levels)}.")

    groups = study.folds.groups
    is_unseen = ~np.isin(groups, groups[teacher.has_seen(study.examples)])
    folds = Folds.given(study.folds.fold.tolist(), groups, is_unseen & (study.folds.fold >= 0))
    judges = study.y[folds.tested]
    if len(judges) < _FEWEST_JUDGES or len(np.unique(judges)) < len(study.levels):
        raise UsageError(
            f"A round is judged on labels that the teacher never learned from: {_FEWEST_JUDGES} "
            f"or more, of every level. There are {len(judges)}. Add some, or train the teacher "
            "with --folds holdout."
        )

    note = f"the figures are for the {len(judges):,} examples that the teacher never learned from"
    if teacher.seen:
        note += ", though any that were its holdout chose its epoch"
    else:
        note += ", as far as is known: it keeps no record of its posts"
    account.note_on_model(note)
    return replace(study, folds=folds)


def teachers_pseudo_labels(
    teacher: SavedModel,
    study: Study,
    student: Recipe,
    candidates: Candidates,
    executor: Executor,
    kept_at: str,
) -> PseudoLabels:
    """Choose enough for the last round. A file keeps them, so that a resumed run need not."""
    folder, _, name = kept_at.rpartition("/")
    content = read_file(folder, name)
    if content:
        return PseudoLabels(**load(content))

    settings = student.self_training.in_effect
    quota = settings.quotas(study.y, settings.rounds)
    chosen = candidates.choose_calibrated(teacher.model, quota, settings.threshold, executor)
    with replacing(kept_at) as file:
        file.write(save(asdict(chosen)))
    return chosen
