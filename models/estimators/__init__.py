"""A recipe can name these estimators. Each imports its library only when it is used."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from harken.featurize.part import Matrix, Part
from harken.models.context import Context
from harken.models.estimators.base import Estimator, Sample
from harken.models.estimators.boosting import LightGBM, XGBoost
from harken.models.estimators.forest import Forest
from harken.models.estimators.gru import Gru
from harken.models.estimators.linear import Logistic, NaiveBayes, Ordinal, Svm
from harken.models.estimators.transformer import Transformer
from harken.models.estimators.windows import WindowNetwork
from harken.models.voting import vote

_Single = Forest | Gru | LightGBM | Logistic | NaiveBayes | Ordinal | Svm | WindowNetwork | XGBoost


@dataclass(kw_only=True)
class Several(Estimator):
    """An ensemble fits several estimators on the same features and resampling."""

    members: Annotated[
        dict[str, Annotated[_Single, Field(discriminator="kind")]], Field(min_length=1)
    ]

    @property
    def parallel(self) -> bool:
        return any(member.parallel for member in self.members.values())

    @property
    def threaded(self) -> bool:
        return any(member.threaded for member in self.members.values())

    def walk(self, path: str) -> Iterator[tuple[str, Part]]:
        yield path, self
        for name, member in self.members.items():
            yield from member.walk(f"{path}.members.{name}")

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        for member in self.members.values():
            member.fit(sample, seed, context)

    def _member_logs(self, x: Matrix) -> list[Matrix]:
        return [member.predict_log_proba(x) for member in self.members.values()]


@dataclass(kw_only=True)
class Vote(Several):
    """A vote takes the mean of its members' probabilities."""

    kind: Literal["vote"] = "vote"

    def predict_log_proba(self, x: Matrix) -> Matrix:
        return vote(self._member_logs(x))


@dataclass(kw_only=True)
class Stack(Several):
    """A stack fits logistic regression to its members' probabilities for held-out rows."""

    kind: Literal["stack"] = "stack"
    folds: Annotated[int, Field(ge=2)] = 3
    top: Logistic = field(default_factory=Logistic)

    def walk(self, path: str) -> Iterator[tuple[str, Part]]:
        yield from super().walk(path)
        yield from self.top.walk(f"{path}.top")

    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        # Rows come in the order of their authors, so each level's are cut into runs.
        fold = np.zeros(len(sample.y), int)
        for level in range(sample.classes):
            rows = np.flatnonzero(sample.y == level)
            fold[rows] = np.arange(len(rows)) * self.folds // len(rows)
        # A level's only row is always learned from, or a fold would lack that level.
        alone = np.bincount(sample.y)[sample.y] == 1
        held_out = np.zeros((len(sample.y), len(self.members) * sample.classes))
        for number in np.unique(fold):
            inner = deepcopy(self)
            training = sample[np.flatnonzero((fold != number) | alone)]
            Several._learn(inner, training, seed, context)
            if context.rank == 0:
                held_out[fold == number] = inner._member_probabilities(sample.x[fold == number])
        super()._learn(sample, seed, context)
        self.top.fit(replace(sample, x=held_out), seed, context)

    def predict_log_proba(self, x: Matrix) -> Matrix:
        return self.top.predict_log_proba(self._member_probabilities(x))

    def _member_probabilities(self, x: Matrix) -> Matrix:
        return np.exp(np.hstack(self._member_logs(x)))


AnyEstimator = Annotated[_Single | Stack | Transformer | Vote, Field(discriminator="kind")]
