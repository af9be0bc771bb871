"""The block that keeps windows apart, for an estimator that learns through its own pooling."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from harken.corpus.units import Input
from harken.featurize.blocks.base import Block, Shape, ragged
from harken.featurize.blocks.encoded import log_odds
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.featurize.scores import NAMES
from harken.featurize.text.dictionary import category_counts, parse
from harken.featurize.text.words import tokenize

# These are weights beside the embedding, whose columns have a variance of 1 in all.
_AFFECT_SHARE = 0.7
_CATEGORY_SHARE = 0.25


@dataclass(kw_only=True)
class Windows(Block):
    """A matrix for each example, with each window's log-odds and embedding."""

    block: Literal["windows"] = "windows"
    dictionary: str | None = None
    """Adds a count for each category. An embedding dilutes one sentence, and a count does not."""
    whole: bool = False
    """Adds a row for the whole example, to show what no single window does."""
    alarming: Annotated[int, Field(ge=0)] = 0
    """A post with a phrase from one of this many first categories is never called the lowest."""

    after_extraction: ClassVar = {"weight", "alarming"}
    shape: ClassVar[Shape] = "windows"

    def __post_init__(self) -> None:
        if self.alarming > self._categories:
            raise ValueError("alarming is more than the dictionary has categories")

    @property
    def reads(self) -> set[Input]:
        return {"encoder"}

    def extract(self, examples: Examples) -> Matrix:
        features = examples.features
        encoded = np.hstack([log_odds(features.scores), features.embeddings])
        counts: Matrix = np.zeros((len(encoded), 0))
        if self.dictionary:
            counts = category_counts(self.dictionary, tokenize(examples.passages()))
        bounds = features.starts[1:]
        return ragged(list(map(self._rows, np.split(encoded, bounds), np.split(counts, bounds))))

    def fit(self, x: Matrix, y: object = None) -> Self:
        rows = np.concatenate(x, dtype=np.float32)
        counted = self._categories + self.whole
        widths = [len(NAMES), rows.shape[1] - len(NAMES) - counted]
        shares = np.repeat([_AFFECT_SHARE, 1] / np.sqrt(widths), widths)
        self.mean_ = rows.mean(axis=0)
        scaled = shares / (rows.std(axis=0)[: len(shares)] + 1e-3)
        # A rare category's count keeps its size, which its small variance would blow up.
        self.factor_ = np.r_[scaled, np.full(counted, _CATEGORY_SHARE)].astype(np.float32)
        return self

    def transform(self, x: Matrix) -> Matrix:
        factor = self.factor_ * np.float32(self.weight)
        return ragged([(windows - self.mean_) * factor for windows in x])

    def alarms(self, x: Matrix) -> Matrix:
        first = x[0].shape[1] - self._categories - self.whole
        return np.array([rows[:, first : first + self.alarming].any() for rows in x])

    @property
    def _categories(self) -> int:
        return parse(self.dictionary)[0] if self.dictionary else 0

    def _rows(self, encoded: Matrix, counts: Matrix) -> Matrix:
        is_whole = np.zeros((len(encoded), int(self.whole)))
        rows = np.hstack([encoded, np.log1p(counts), is_whole])
        if self.whole and len(rows) > 1:
            whole = np.r_[encoded.mean(axis=0), np.log1p(counts.sum(axis=0)), 1]
            rows = np.vstack([rows, whole])
        return rows.astype(np.float16)
