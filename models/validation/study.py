"""Cross-validate recipes: the labelled examples, one fold's work, and what all the folds show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Examples, Rows
from harken.featurize.part import Matrix
from harken.models.calibration import Calibrator
from harken.models.executor import Executor
from harken.models.metrics.classification import Metrics, macro_f1
from harken.models.model import with_short_replies
from harken.models.pipeline import Pipeline, TrainingRows
from harken.models.recipes.schema import Recipe
from harken.models.validation.folds import Folds
from harken.models.voting import best_weights, vote


@dataclass(frozen=True)
class Study:
    """Labelled examples, and the folds on which every recipe is tried."""

    extracts: Extracts
    levels: list[str]
    y: Rows
    folds: Folds
    seed: int = 0
    min_recall: float | None = None

    @property
    def examples(self) -> Examples:
        """The examples that `y` labels."""
        return self.extracts.examples

    def training_rows(self, rows: Rows | None = None) -> TrainingRows:
        """Pair these examples, or all of them, with their labels."""
        rows = np.arange(len(self.y)) if rows is None else rows
        return TrainingRows(rows, self.y[rows], groups=self.folds.groups[rows])

    def fold_rows(self, number: int) -> TrainingRows:
        """Give the rows that a fold's model learns from.

        A single holdout is the papers' validation data, so it also says when a network stops.
        """
        learned, tested = self.folds.split(number)
        validation = self.training_rows(tested) if len(self.folds) == 1 else None
        return replace(self.training_rows(learned), validation=validation)

    def test(self, pipeline: Pipeline, number: int, executor: Executor) -> Matrix:
        """Give a pipeline's raw output for the examples of one fold."""
        _, tested = self.folds.split(number)
        return executor.predict(Pipeline.raw, pipeline, self.extracts, tested)

    def in_order(self, outputs: list[Matrix]) -> tuple[Rows, Matrix]:
        """Join the outputs of the first folds. Give their rows and them, in the examples' order."""
        numbers = range(len(outputs))
        rows = np.concatenate([np.flatnonzero(self.folds.fold == number) for number in numbers])
        return np.sort(rows), np.concatenate(outputs)[rows.argsort()]

    def rough_score(self, recipe: Recipe, outputs: list[Matrix]) -> float:
        """Compute macro-F1 on the first folds, calibrated on themselves. It only ranks trials."""
        rows, raw = self.in_order(outputs)
        y = self.y[rows]
        _, logs = _with_chosen_weights(recipe, raw, y)
        calibrator = Calibrator.fit(logs, y, self.min_recall)
        called = calibrator.call(calibrator.probabilities(logs))
        called = with_short_replies(called, recipe, self.examples[rows], len(self.levels))
        return macro_f1(y, called)


@dataclass(frozen=True)
class Validation:
    """What the held-out examples show of a recipe."""

    recipe: Recipe
    calibrator: Calibrator
    """This and the recipe's weights are fitted on all the held-out rows, for the final model."""
    called: Rows
    metrics: Metrics
    by_fold: list[float]

    @classmethod
    def of(cls, study: Study, recipe: Recipe, outputs: list[Matrix]) -> Self:
        """Measure the folds' raw outputs. Each part is weighed and calibrated on the others."""
        rows, raw = study.in_order(outputs)
        y = study.y[rows]
        examples = study.examples[rows]
        probabilities = np.zeros((len(y), len(study.levels)))
        called = np.zeros_like(y)
        parts = [study.folds.parts == number for number in np.unique(study.folds.parts)]
        for part in parts:
            _, logs = _with_chosen_weights(recipe, raw, y, chosen_on=~part)
            calibrator = Calibrator.fit(logs[~part], y[~part], study.min_recall)
            probabilities[part] = calibrator.probabilities(logs[part])
            called[part] = calibrator.call(probabilities[part])
        called = with_short_replies(called, recipe, examples, len(study.levels))

        groups = study.folds.groups[rows]
        timelines = examples.first if recipe.level == "timeline" else None
        recipe, logs = _with_chosen_weights(recipe, raw, y)
        return cls(
            recipe=recipe,
            calibrator=Calibrator.fit(logs, y, study.min_recall),
            called=called,
            metrics=Metrics.of(study.levels, y, called, probabilities, groups, timelines),
            by_fold=[macro_f1(y[part], called[part]) for part in parts],
        )


def run_fold(study: Study, recipe: Recipe, number: int, executor: Executor) -> Matrix:
    """Fit the recipe on the other folds, and give its raw output for this one."""
    pipeline = executor.fit(recipe, study.extracts, study.fold_rows(number), study.seed)
    return study.test(pipeline, number, executor)


def cross_validate(study: Study, recipes: Sequence[Recipe], executor: Executor) -> list[Validation]:
    """Measure every recipe on the same folds."""
    count = len(study.folds)
    folds = [(recipe, number) for recipe in recipes for number in range(count)]
    outputs = []
    with executor.progress("Validating", "folds", len(folds)) as show:
        for output in executor.map_folds(run_fold, study, folds):
            outputs.append(output)
            show(len(outputs))
    return [
        Validation.of(study, recipe, outputs[place * count : (place + 1) * count])
        for place, recipe in enumerate(recipes)
    ]


def _with_chosen_weights(
    recipe: Recipe, raw: Matrix, y: Rows, chosen_on: Matrix = ...
) -> tuple[Recipe, Matrix]:
    """Choose any weights of the recipe's members. Give the recipe and its output for every row."""
    if not recipe.choose_weights:
        return recipe, raw
    stated = [member.weight for member in recipe.members.values()]
    weights = best_weights(raw[chosen_on], y[chosen_on], stated, recipe.power)
    return recipe.with_weights(weights), vote(list(raw.swapaxes(0, 1)), weights, recipe.power)
