"""Fit a recipe and predict with it. Every model takes this one path."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harken.featurize.blocks.extracts import Extracts, View, side_by_side
from harken.featurize.examples import Rows
from harken.featurize.part import Learned, Matrix, Part
from harken.models.context import Context
from harken.models.estimators.base import Sample
from harken.models.estimators.early_stopping import PSEUDO_LABELLED
from harken.models.recipes.schema import Recipe
from harken.models.voting import vote


@dataclass(frozen=True)
class TrainingRows:
    """Training rows name the examples to learn from, with each one's level and weight."""

    rows: Rows
    y: Rows
    weights: Matrix = None
    validation: "TrainingRows | None" = None
    """A network may choose its best epoch on these other examples."""
    groups: Rows | None = None
    """Each row has a group, as in `Sample`."""

    def with_pseudo_labels(self, rows: Rows, y: Rows, weight: float) -> "TrainingRows":
        """Add rows whose levels a model gave. They are learned from, and never held out."""
        groups = np.arange(len(self.y)) if self.groups is None else self.groups
        return TrainingRows(
            rows=np.r_[self.rows, rows],
            y=np.r_[self.y, y],
            weights=np.r_[np.ones(len(self.y)), np.full(len(y), weight)],
            validation=self.validation,
            groups=np.r_[groups, np.full(len(y), PSEUDO_LABELLED)],
        )


class Pipeline:
    """A pipeline holds a recipe's blocks and estimator, or the pipelines of its members."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.blocks = deepcopy(recipe.blocks)
        self.estimator = deepcopy(recipe.estimator)
        self.members = {name: Pipeline(member) for name, member in recipe.whole_members.items()}

    def fit(
        self, extracts: Extracts, training: TrainingRows, seed: int, context: Context | None = None
    ) -> Self:
        """Fit every block and estimator. Nothing is learned from outside the training rows."""
        for member in self.members.values():
            member.fit(extracts, training, seed, context)
        if self.estimator is None:
            return self

        for _, part in self.parts():
            if part.source:
                part.start_from(extracts.pretrained.get(part.source, {}))
        extracted = self._extracted(extracts, training.rows, moments=self.recipe.moments_only)
        for block, x in zip(self.blocks.values(), extracted, strict=True):
            block.fit(x, training.y)

        weights = np.ones(len(training.y)) if training.weights is None else training.weights
        sample = Sample(self._transformed(extracted), training.y, weights, groups=training.groups)
        validation = training.validation
        if validation and self.estimator.takes in ("sequence", "text"):
            x = self._transformed(self._extracted(extracts, validation.rows))
            sample = replace(sample, validation=Sample(x, validation.y, np.ones(len(validation.y))))
        self.estimator.fit(sample, seed, context or Context())
        return self

    def predict_log_proba(self, extracts: Extracts, rows: Rows | slice = slice(None)) -> Matrix:
        """Predict the log-probability of each level for these rows, before calibration."""
        if self.estimator:
            x = self._transformed(self._extracted(extracts, rows))
            return self.estimator.predict_log_proba(x)
        weights = [member.weight for member in self.recipe.members.values()]
        return vote(self._member_logs(extracts, rows), weights, self.recipe.power)

    def raw(self, extracts: Extracts, rows: Rows | slice = slice(None)) -> Matrix:
        """Predict log-probabilities for validation.

        If validation is to choose the members' weights, each member's are kept apart on axis 1.
        """
        if self.recipe.choose_weights:
            return np.stack(self._member_logs(extracts, rows), axis=1)
        return self.predict_log_proba(extracts, rows)

    def state(self) -> Learned:
        """Return what every part learned, under keys such as `features.words.idf`."""
        return {
            f"{path}.{attribute.removesuffix('_')}": value
            for path, part in self.parts()
            for attribute, value in part.state().items()
        }

    def load_state(self, state: Learned) -> None:
        """Take on what `state()` returned for a fitted pipeline of the same recipe."""
        parts = dict(self.parts())
        for key, value in state.items():
            path, _, attribute = key.rpartition(".")
            parts[path].load_state({f"{attribute}_": value})

    @property
    def state_bytes(self) -> int:
        """Return the size of all that the pipeline learned."""
        values = self.state().values()
        return sum(len(value) if isinstance(value, bytes) else value.nbytes for value in values)

    def leaves(self) -> Iterator["Pipeline"]:
        """Yield the pipelines that have an estimator, from among this one and its members."""
        if self.estimator:
            yield self
        for member in self.members.values():
            yield from member.leaves()

    def parts(self, path: str = "") -> Iterator[tuple[str, Part]]:
        """Yield every block and estimator, with its path in the recipe."""
        for name, block in self.blocks.items():
            yield from block.walk(f"{path}features.{name}")
        if self.estimator:
            yield from self.estimator.walk(f"{path}estimator")
        for name, member in self.members.items():
            yield from member.parts(f"{path}members.{name}.")

    def _member_logs(self, extracts: Extracts, rows: Rows | slice) -> list[Matrix]:
        return [member.predict_log_proba(extracts, rows) for member in self.members.values()]

    def _extracted(
        self, extracts: Extracts, rows: Rows | slice, *, moments: bool = False
    ) -> list[Matrix]:
        views = (View(block, self.recipe.days, moments) for block in self.blocks.values())
        return [extracts[view][rows] for view in views]

    def _transformed(self, extracted: list[Matrix]) -> Matrix:
        pairs = zip(self.blocks.values(), extracted, strict=True)
        return side_by_side([block.transform(x) for block, x in pairs])
