"""A recipe at work: the one path by which every system is fitted and applied."""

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
    """Which examples to learn from, and each one's level and weight."""

    rows: Rows
    y: Rows
    weights: Matrix = None
    validation: "TrainingRows | None" = None
    """Other examples, by which a network may choose its epoch."""
    groups: Rows | None = None
    """As in `Sample`."""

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
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.blocks, self.estimator = deepcopy(recipe.blocks), deepcopy(recipe.estimator)
        self.members = {name: Pipeline(member) for name, member in recipe.whole_members.items()}

    def fit(
        self, extracts: Extracts, lesson: TrainingRows, seed: int, context: Context | None = None
    ) -> Self:
        """Nothing is learned from a row that is not in the lesson."""
        for member in self.members.values():
            member.fit(extracts, lesson, seed, context)
        if self.estimator:
            for _, part in self.parts():
                part.start_from(extracts.pretrained.get(part.source or "", {}))
            extracted = self._extracted(extracts, lesson.rows, self.recipe.moments_only)
            for block, x in zip(self.blocks.values(), extracted, strict=True):
                block.fit(x, lesson.y)
            weights = np.ones(len(lesson.y)) if lesson.weights is None else lesson.weights
            sample = Sample(self._columns(extracted), lesson.y, weights, groups=lesson.groups)
            if (own := lesson.validation) and self.estimator.takes in ("sequence", "text"):
                x = self._columns(self._extracted(extracts, own.rows))
                sample = replace(sample, validation=Sample(x, own.y, np.ones(len(own.y))))
            self.estimator.fit(sample, seed, context or Context())
        return self

    def predict_log_proba(self, extracts: Extracts, rows: Rows | slice = slice(None)) -> Matrix:
        """Not yet calibrated."""
        if self.estimator:
            return self.estimator.predict_log_proba(self._columns(self._extracted(extracts, rows)))
        logs = [member.predict_log_proba(extracts, rows) for member in self.members.values()]
        return vote(logs, [each.weight for each in self.recipe.members.values()], self.recipe.power)

    def raw(self, extracts: Extracts, rows: Rows | slice = slice(None)) -> Matrix:
        """What validation needs: the same or, if weights are to be chosen, each member's apart."""
        if not self.recipe.choose_weights:
            return self.predict_log_proba(extracts, rows)
        return np.stack([m.predict_log_proba(extracts, rows) for m in self.members.values()], 1)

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
        """Those that have an estimator."""
        if self.estimator:
            yield self
        for member in self.members.values():
            yield from member.leaves()

    def parts(self, path: str = "") -> Iterator[tuple[str, Part]]:
        """Every block and estimator, under its path in the recipe."""
        for name, block in self.blocks.items():
            yield from block.walk(f"{path}features.{name}")
        if self.estimator:
            yield from self.estimator.walk(f"{path}estimator")
        for name, member in self.members.items():
            yield from member.parts(f"{path}members.{name}.")

    def _extracted(
        self, extracts: Extracts, rows: Rows | slice, moments: bool = False
    ) -> list[Matrix]:
        return [extracts[View(b, self.recipe.days, moments)][rows] for b in self.blocks.values()]

    def _columns(self, extracted: list[Matrix]) -> Matrix:
        pairs = zip(self.blocks.values(), extracted, strict=True)
        return side_by_side([block.transform(x) for block, x in pairs])
