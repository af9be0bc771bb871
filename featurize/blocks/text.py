"""The block that hands an example's text on unchanged."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from harken.featurize.blocks.base import OfText, Shape, ragged
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix


@dataclass(kw_only=True)
class Text(OfText):
    """The text itself, for an estimator that has a tokenizer of its own."""

    block: Literal["text"] = "text"

    shape: ClassVar[Shape] = "text"

    def extract(self, examples: Examples) -> Matrix:
        return ragged(examples.texts(self.text))

    def fit(self, x: Matrix, y: object = None) -> Self:
        return self

    def transform(self, x: Matrix) -> Matrix:
        return x
