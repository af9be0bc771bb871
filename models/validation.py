"""Cross-validation: the labelled set, one fold's work, and what all the folds show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from featurize.examples import Examples, Rows
from featurize.extracts import Extracts
from featurize.part import Matrix
from models.decision import Decision
from models.folds import Folds
from models.metrics import Figures, macro_f1
from models.model import with_short_replies
from models.pipeline import Lesson, Pipeline
from models.recipe import Recipe
from models.unlabelled import Pool


@dataclass(frozen=True)
class Study:
    """Labelled examples, and how every recipe is to be tried on them."""

    extracts: Extracts
    levels: list[str]
    y: Rows
    folds: Folds
    seed: int = 0
    min_recall: float | None = None
    pool: Pool | None = None
    """With one, each fold's model self-trains, and every round is kept."""

    @property
    def examples(self) -> Examples:
        return self.extracts.examples

    def lesson(self, rows: Rows | None = None) -> Lesson:
        rows = np.arange(len(self.y)) if rows is None else rows
        return Lesson(rows, self.y[rows])

    def run_fold(self, recipe: Recipe, number: int) -> Matrix:
        """The raw predictions for one fold, from all the others."""
        learned, tested = self.folds.split(number)
        real, settings = self.lesson(learned), recipe.self_training.in_effect
        pipeline = Pipeline(recipe).fit(self.extracts, real, self.seed)
        if self.pool:
            for own in range(1, settings.rounds + 1):
                quotas = settings.quotas(real.y, own)
                picks = self.pool.pick([pipeline], [quotas], settings.threshold)
                extracts, [lesson] = self.pool.lessons(
                    self.extracts, [real], picks, settings.weight
                )
                pipeline = Pipeline(recipe).fit(extracts, lesson, self.seed)
        return pipeline.predict_log_proba(self.extracts, tested)

    def in_order(self, folds: list[Matrix]) -> tuple[Rows, Matrix]:
        """The rows of the first folds, and their predictions, in the examples' order."""
        rows = np.argsort(self.folds.fold, kind="stable")[: sum(map(len, folds))]
        return np.sort(rows), np.concatenate(folds)[rows.argsort()]

    def rough_score(self, recipe: Recipe, folds: list[Matrix]) -> float:
        """Macro-F1 on the first folds, under a decision fitted on them. It only ranks trials."""
        rows, logs = self.in_order(folds)
        decision = Decision.fit(logs, self.y[rows], self.min_recall)
        called = decision.call(decision.probabilities(logs))
        called = with_short_replies(called, recipe, self.examples[rows], len(self.levels))
        return macro_f1(self.y[rows], called)


@dataclass(frozen=True)
class Validation:
    """Each fold is calibrated and called by a decision fitted on the other folds alone."""

    decision: Decision
    """Fitted on all folds, for the final model."""
    probabilities: Matrix
    called: Rows
    figures: Figures
    by_fold: list[float]

    @classmethod
    def of(cls, study: Study, recipe: Recipe, folds: list[Matrix]) -> Self:
        logs, y = study.in_order(folds)[1], study.y
        probabilities, called = np.zeros_like(logs), np.zeros_like(y)
        parts = [study.folds.parts == part for part in np.unique(study.folds.parts)]
        for own in parts:
            decision = Decision.fit(logs[~own], y[~own], study.min_recall)
            probabilities[own] = decision.probabilities(logs[own])
            called[own] = decision.call(probabilities[own])
        called = with_short_replies(called, recipe, study.examples, len(study.levels))
        timelines = study.examples.first if recipe.level == "timeline" else None
        return cls(
            Decision.fit(logs, y, study.min_recall),
            probabilities,
            called,
            Figures.of(study.levels, y, called, probabilities, study.folds.groups, timelines),
            [macro_f1(y[own], called[own]) for own in parts],
        )
