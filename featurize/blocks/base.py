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
    """A feature block, whose fields are its settings in a recipe."""

    weight: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies the block's columns."""

    after_extraction: ClassVar[set[str]] = {"weight", "scale"}
    """The settings that `extract` does not read."""
    level: ClassVar[Unit | None] = None
    """The only unit for which the block has a meaning, or None for any."""
    shape: ClassVar[Shape] = "columns"

    @property
    def extraction(self) -> str:
        """A key that is equal for blocks that extract the same."""
        names = (field.name for field in fields(self) if field.name not in self.after_extraction)
        return repr({name: getattr(self, name) for name in names})

    @property
    def reads(self) -> set[Input]:
        """The inputs that the block needs, besides the posts' text."""
        return set()

    def check(self) -> None:
        """Refuse, before any work, if something that the block needs is not installed."""

    def absent(self, examples: Examples) -> list[str]:
        """Name the inputs that none of the examples has."""
        return []

    def is_empty(self, examples: Examples) -> bool:
        """Tell whether the examples lack all that the block reads."""
        return bool(self.absent(examples))

    def alarms(self, x: Matrix) -> Matrix:
        """Mark the extracted rows that must never be given the lowest level."""
        return np.zeros(x.shape[0], bool)

    @abstractmethod
    def extract(self, examples: Examples) -> Matrix:
        """Compute a row for each example, without learning anything."""

    @abstractmethod
    def fit(self, x: Matrix, y: object = None) -> Self:
        """Learn from the extracted training rows."""

    @abstractmethod
    def transform(self, x: Matrix) -> Matrix:
        """Turn extracted rows into what the estimator reads."""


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
        if self.scale != "none":
            filled = (filled - self.mean_) * self.factor_
        return filled * np.float32(self.weight)


def ragged(matrices: list[Matrix]) -> Matrix:
    """Put rows of different lengths in an array, so that they can be indexed as a matrix's are."""
    return np.fromiter(matrices, object, len(matrices))
