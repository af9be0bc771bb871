"""A saved model that chooses the pseudo-labels of `self-train`, in place of the student."""

from dataclasses import replace

import numpy as np
from safetensors.numpy import load, save

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file, replacing
from harken.jobs.training.setup import Setup
from harken.models.saving.saved import SavedModel
from harken.models.self_training.candidates import Candidates
from harken.models.self_training.pseudo_labels import PseudoLabels
from harken.models.validation.folds import Folds

PICKS = "unfinished-picks-"
_FEWEST_JUDGES = 20


def with_teacher(setup: Setup, teacher: SavedModel) -> Setup:
    """Rounds are judged only on labels that it never learned from."""
    study, model = setup.study, teacher.model
    if model.recipe.level != "post" or model.levels != study.levels:
        raise UsageError(f"--teacher takes a model that gives posts {', '.join(study.levels)}.")
    fresh = ~np.isin(study.folds.groups, study.folds.groups[teacher.has_seen(study.examples)])
    folds = Folds.given(
        study.folds.fold.tolist(), study.folds.groups, fresh & (study.folds.fold >= 0)
    )
    judges = study.y[folds.tested]
    if len(judges) < _FEWEST_JUDGES or len(np.unique(judges)) < len(study.levels):
        raise UsageError(
            f"A round is judged on labels that the teacher never learned from: {_FEWEST_JUDGES} "
            f"or more, of every level. There are {len(judges)}. Add some, or train the teacher "
            "with --folds holdout."
        )
    note = f"the figures are for the {len(judges):,} examples that the teacher never learned from"
    note += (
        ", though any that were its holdout chose its epoch"
        if teacher.seen
        else ", as far as is known: it keeps no record of its posts"
    )
    recipes, notes = [*setup.recipes, model.recipe], [*setup.notes, note]
    return replace(setup, recipes=recipes, notes=notes, study=replace(study, folds=folds))


def teachers_picks(
    setup: Setup, teacher: SavedModel, pool: Candidates, folder: str, run: str
) -> PseudoLabels:
    """Enough for the last round. They are kept, so that it reads the pool only once."""
    if content := read_file(folder, PICKS + run):
        return PseudoLabels(**load(content))
    settings = setup.recipes[0].self_training.in_effect
    quotas = settings.quotas(setup.study.y, settings.rounds)
    picks = pool.pick_calibrated(teacher.model, quotas, settings.threshold)
    with replacing(f"{folder}/{PICKS}{run}") as file:
        file.write(save(vars(picks)))
    return picks
