"""A block turns examples into columns, in two steps.

`extract` learns nothing and treats each example alone, so it runs once for all folds and trials.
`fit` and `transform` are scikit-learn's, on the extracted rows, and run inside each fold.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from harken.corpus.units import Input, Unit
from harken.featurize.examples import Examples, TextSource
from harken.featurize.part import Matrix, Part

Shape = Literal["columns", "windows", "sequence", "text"]
"""What an example's row is. Each but the first has its estimator, which takes that block alone."""


@dataclass(kw_only=True)
class Block(Part, ABC):
    weight: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies the block's columns."""

    after_extraction: ClassVar[set[str]] = {"weight", "scale"}
    """The settings that `extract` does not read."""
    level: ClassVar[Unit | None] = None
    """The only one at which it has a meaning."""
    shape: ClassVar[Shape] = "columns"

    @property
    def extraction(self) -> str:
        """Equal for blocks that extract the same."""
        names = (each.name for each in fields(self) if each.name not in self.after_extraction)
        return repr({name: getattr(self, name) for name in names})

    @property
    def reads(self) -> set[Input]:
        return set()

    def check(self) -> None:
        """Refuse, before any work, if something that the block needs is not installed."""

    def absent(self, examples: Examples) -> list[str]:
        """The inputs that none of the examples has."""
        return []

    def is_empty(self, examples: Examples) -> bool:
        return bool(self.absent(examples))

    def alarms(self, x: Matrix) -> Matrix:
        """Which of the extracted rows must never be given the lowest level."""
        return np.zeros(x.shape[0], bool)

    @abstractmethod
    def extract(self, examples: Examples) -> Matrix: ...

    @abstractmethod
    def fit(self, x: Matrix, y: object = None) -> Self: ...

    @abstractmethod
    def transform(self, x: Matrix) -> Matrix: ...


@dataclass(kw_only=True)
class OfText(Block):
    """A block that reads words. A recipe's `replies` option points copies of it at the replies."""

    text: TextSource = "post"

    @property
    def reads(self) -> set[Input]:
        return set() if self.text == "post" else {"replies"}

    def absent(self, examples: Examples) -> list[str]:
        return ["replies"] if "post" not in self.text and not any(examples.replies) else []


@dataclass(kw_only=True)
class Dense(Block):
    """A block of a fixed number of columns. NaN is a missing value, and reads as the mean."""

    scale: Literal["standard", "unit", "none"] = "standard"
    """`standard` gives each column a variance of 1, and `unit` gives that to the whole block."""

    def fit(self, x: Matrix, y: object = None) -> Self:
        known = np.ma.masked_invalid(x.astype(np.float64))
        self.mean_ = known.mean(axis=0).filled(0).astype(np.float32)
        deviation = known.std(axis=0).filled(0)
        # A column that never varied tells nothing, whatever it holds later.
        spread = np.where(deviation > 1e-6, deviation, np.inf)
        width = x.shape[1] if self.scale == "unit" else 1
        self.factor_ = (1 / spread / np.sqrt(width)).astype(np.float32)
        return self

    def transform(self, x: Matrix) -> Matrix:
        filled = np.where(np.isnan(x), self.mean_, x).astype(np.float32)
        scaled = filled if self.scale == "none" else (filled - self.mean_) * self.factor_
        return scaled * np.float32(self.weight)


def ragged(matrices: list[Matrix]) -> Matrix:
    """Rows of different lengths, which can be picked as those of a matrix are."""
    return np.fromiter(matrices, object, len(matrices))
