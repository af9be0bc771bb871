"""Extraction and folds, in Ray tasks."""

from collections.abc import Sequence

import numpy as np

from harken.featurize.blocks.extracts import Extracts, View, one_below_another
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.jobs.output.terminal import progress
from harken.jobs.runtime.tasks import map_tasks
from harken.jobs.training.means import Means
from harken.jobs.training.ray_fitter import RayFitter
from harken.models.recipes.schema import Recipe
from harken.models.validation.study import Study, Validation

_POSTS_IN_A_TASK = 500


def extract(examples: Examples, views: Sequence[View]) -> Extracts:
    # An author may have one post or many thousands.
    ends = np.unique(examples.bounds[:-1] // _POSTS_IN_A_TASK, return_index=True)[1]
    slices, parts = list(map(slice, ends, [*ends[1:], len(examples)])), []
    with progress("Extracting", "examples", len(examples)) as show:
        for own, part in zip(slices, map_tasks(_extract, (examples, views), slices), strict=True):
            parts.append(part)
            show(own.stop)
    whole = map(one_below_another, zip(*parts, strict=True))
    return Extracts(examples, {view.extraction: x for view, x in zip(views, whole, strict=True)})


def validate(study: Study, recipes: Sequence[Recipe], means: Means) -> list[Validation]:
    """Every recipe on the same folds. A slow one's take all the workers, one after another."""
    numbers, found = range(len(study.folds)), dict[int, list[Matrix]]()
    quick = [(p, n) for p, each in enumerate(recipes) if not each.is_slow for n in numbers]
    with progress("Validating", "folds", len(quick)) as show:
        folds = map_tasks(_run_fold, study, ((recipes[place], n) for place, n in quick))
        for done, ((place, _), fold) in enumerate(zip(quick, folds, strict=True), 1):
            found.setdefault(place, []).append(fold)
            show(done)
    for place, recipe in enumerate(recipes):
        if recipe.is_slow:
            fitter = RayFitter(recipe, study.seed, means)
            found[place] = [study.run_fold(recipe, number, fitter) for number in numbers]
    return [Validation.of(study, recipe, found[place]) for place, recipe in enumerate(recipes)]


def _extract(shared: tuple[Examples, Sequence[View]], rows: slice) -> list[Matrix]:
    examples, views = shared[0][rows], shared[1]
    return [view.extract(examples) for view in views]


def _run_fold(study: Study, job: tuple[Recipe, int]) -> Matrix:
    return study.run_fold(*job)
