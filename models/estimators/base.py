"""An estimator learns classes from columns. It owns resampling and the weights of its rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from harken.featurize.blocks.base import Shape
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix, Part
from harken.models.context import Context
from harken.models.estimators.early_stopping import PSEUDO_LABELLED, early_stopping_rows
from harken.models.estimators.resampling import condensed, smote

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Sample:
    """A sample holds rows to learn from. `y` counts levels from 0, and holds each of them."""

    x: Matrix
    y: Rows
    weights: NDArray[np.float64]
    validation: "Sample | None" = None
    """These other rows may say when to stop."""
    groups: Rows | None = None
    """Each row has a group or `PSEUDO_LABELLED`. By default, it is a group of its own."""

    @property
    def classes(self) -> int:
        """Return the number of levels."""
        return int(self.y.max()) + 1

    def __getitem__(self, rows: Rows | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(self.x[rows], self.y[rows], self.weights[rows], groups=groups)

    def held_out(self, seed: int) -> tuple["Sample", "Sample"]:
        """Split into rows to learn from, and real labels of other groups that say when to stop."""
        if self.validation:
            return self, self.validation
        groups = np.arange(len(self.y)) if self.groups is None else self.groups
        held = early_stopping_rows(self.y, groups, seed)
        if not held.any():  # No group can be spared, so the real labels serve for both.
            return self, self[np.flatnonzero(groups != PSEUDO_LABELLED)]
        return self[np.flatnonzero(~held)], self[np.flatnonzero(held)]


@dataclass(kw_only=True)
class Estimator(Part, ABC):
    """An estimator is the part of a pipeline that learns levels from the blocks' columns."""

    resample: tuple[Literal["smote", "condense"], ...] = ()
    balance: Share = 0.0
    """At 1 every class weighs the same in all, and at 0 every row does."""
    class_weights: dict[Annotated[int, Field(ge=0)], Positive] = field(default_factory=dict)
    """These multiply the weights of levels, which are counted from 0."""

    takes: ClassVar[Shape] = "columns"

    @property
    def parallel(self) -> bool:
        """Tell whether several workers can share a fit. If not, the first does it alone."""
        return False

    @property
    def threaded(self) -> bool:
        """Tell whether a fit can use several threads, and give the same model with any number."""
        return False

    def fit(self, sample: Sample, seed: int, context: Context) -> Self:
        """Resample and weigh the rows, then learn. Every worker calls this with all the rows."""
        if context.rank > 0 and not self.parallel:
            return self
        for step in self.resample:
            if step == "smote":
                sample = Sample(*smote(sample.x, sample.y, sample.weights, seed))
            else:
                sample = sample[condensed(sample.x, sample.y, seed)]
        totals = np.bincount(sample.y, sample.weights)
        factors = (totals.mean() / totals) ** self.balance
        factors *= [self.class_weights.get(place, 1.0) for place in range(sample.classes)]
        self._learn(replace(sample, weights=sample.weights * factors[sample.y]), seed, context)
        return self

    @abstractmethod
    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        """Learn from rows that have been resampled and weighted."""

    @abstractmethod
    def predict_log_proba(self, x: Matrix) -> Matrix:
        """Predict each row's log-probability of each level, before calibration."""
