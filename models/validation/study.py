"""Cross-validation: the labelled set, one fold's work, and what all the folds show."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Examples, Rows
from harken.featurize.part import Matrix
from harken.models.calibration import Calibrator
from harken.models.executor import Fitter
from harken.models.metrics.classification import Metrics, macro_f1
from harken.models.model import with_short_replies
from harken.models.pipeline import TrainingRows
from harken.models.recipes.schema import Recipe
from harken.models.self_training.candidates import Candidates
from harken.models.validation.folds import Folds
from harken.models.voting import best_weights, vote


@dataclass(frozen=True)
class Study:
    """Labelled examples, and how every recipe is to be tried on them."""

    extracts: Extracts
    levels: list[str]
    y: Rows
    folds: Folds
    seed: int = 0
    min_recall: float | None = None
    pool: Candidates | None = None
    """With one, each fold's model self-trains, and every round is kept."""

    @property
    def examples(self) -> Examples:
        return self.extracts.examples

    def lesson(self, rows: Rows | None = None) -> TrainingRows:
        rows = np.arange(len(self.y)) if rows is None else rows
        return TrainingRows(rows, self.y[rows], groups=self.folds.groups[rows])

    def fold_lesson(self, number: int) -> TrainingRows:
        """A holdout is the validation data of the papers: it also says when a network stops."""
        learned, tested = self.folds.split(number)
        checked = self.lesson(tested) if len(self.folds) == 1 else None
        return replace(self.lesson(learned), validation=checked)

    def run_fold(self, recipe: Recipe, number: int, fitter: Fitter | None = None) -> Matrix:
        """The raw predictions for one fold, from all the others."""
        real, settings = self.fold_lesson(number), recipe.self_training.in_effect
        fitter = fitter or Fitter(recipe, self.seed)
        pipeline = fitter.whole(self.extracts, real)
        if self.pool:
            for own in range(1, settings.rounds + 1):
                quotas = settings.quotas(real.y, own)
                picks = self.pool.pick([pipeline], [quotas], settings.threshold)
                extracts, [lesson] = self.pool.lessons(
                    self.extracts, [real], picks, settings.weight
                )
                pipeline = fitter.whole(extracts, lesson)
        return fitter.raw(pipeline, self.extracts, self.folds.split(number)[1])

    def in_order(self, folds: list[Matrix]) -> tuple[Rows, Matrix]:
        """The rows of the first folds, and their predictions, in the examples' order."""
        rows = np.concatenate([np.flatnonzero(self.folds.fold == n) for n in range(len(folds))])
        return np.sort(rows), np.concatenate(folds)[rows.argsort()]

    def rough_score(self, recipe: Recipe, folds: list[Matrix]) -> float:
        """Macro-F1 on the first folds, under a decision fitted on them. It only ranks trials."""
        rows, raw = self.in_order(folds)
        logs = _weighed(recipe, raw, self.y[rows])[1]
        decision = Calibrator.fit(logs, self.y[rows], self.min_recall)
        called = decision.call(decision.probabilities(logs))
        called = with_short_replies(called, recipe, self.examples[rows], len(self.levels))
        return macro_f1(self.y[rows], called)


@dataclass(frozen=True)
class Validation:
    """Each part of the tested rows is weighed, calibrated and called by what the others show."""

    recipe: Recipe
    decision: Calibrator
    """This and the recipe's weights are fitted on all the parts, for the final model."""
    called: Rows
    figures: Metrics
    by_fold: list[float]

    @classmethod
    def of(cls, study: Study, recipe: Recipe, folds: list[Matrix]) -> Self:
        rows, raw = study.in_order(folds)
        y, examples, groups = study.y[rows], study.examples[rows], study.folds.groups[rows]
        probabilities, called = np.zeros((len(y), len(study.levels))), np.zeros_like(y)
        parts = [study.folds.parts == part for part in np.unique(study.folds.parts)]
        for own in parts:
            logs = _weighed(recipe, raw, y, ~own)[1]
            decision = Calibrator.fit(logs[~own], y[~own], study.min_recall)
            probabilities[own] = decision.probabilities(logs[own])
            called[own] = decision.call(probabilities[own])
        called = with_short_replies(called, recipe, examples, len(study.levels))
        timelines = examples.first if recipe.level == "timeline" else None
        recipe, logs = _weighed(recipe, raw, y)
        return cls(
            recipe,
            Calibrator.fit(logs, y, study.min_recall),
            called,
            Metrics.of(study.levels, y, called, probabilities, groups, timelines),
            [macro_f1(y[own], called[own]) for own in parts],
        )


def _weighed(recipe: Recipe, raw: Matrix, y: Rows, rows: Matrix = ...) -> tuple[Recipe, Matrix]:
    """The recipe with any weights chosen on `rows`, and what it then says of every row."""
    if not recipe.choose_weights:
        return recipe, raw
    stated = [member.weight for member in recipe.members.values()]
    weights = best_weights(raw[rows], y[rows], stated, recipe.power)
    return recipe.with_weights(weights), vote(list(raw.swapaxes(0, 1)), weights, recipe.power)
