"""Blocks that pool the encoder's cached output over an example's windows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from harken.corpus.units import Input
from harken.featurize.blocks.base import Dense
from harken.featurize.encodings import Encodings
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix

Pooling = Literal["mean", "max"]


@dataclass(kw_only=True)
class Encoded(Dense):
    """A dense block that reads the encoder's output."""

    @property
    def reads(self) -> set[Input]:
        return {"encoder"}


@dataclass(kw_only=True)
class Embedding(Encoded):
    """The pooled embedding, scaled to a length of 1."""

    block: Literal["embedding"] = "embedding"
    pooling: Pooling = "mean"

    def extract(self, examples: Examples) -> Matrix:
        pooled = _pool(examples.features, examples.features.embeddings, self.pooling)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-9)


@dataclass(kw_only=True)
class Affect(Encoded):
    """The 35 affect scores, pooled over an example's windows."""

    block: Literal["affect"] = "affect"
    pooling: Pooling = "mean"
    log_odds: bool = True

    def extract(self, examples: Examples) -> Matrix:
        scores = _pool(examples.features, examples.features.scores, self.pooling)
        return log_odds(scores) if self.log_odds else scores


@dataclass(kw_only=True)
class Length(Encoded):
    """The logarithm of the number of tokens."""

    block: Literal["length"] = "length"

    def extract(self, examples: Examples) -> Matrix:
        features = examples.features
        tokens = np.add.reduceat(features.spans[:, 2:], features.starts)
        return np.log1p(tokens, dtype=np.float32)


def log_odds(scores: Matrix) -> Matrix:
    """Turn scores into log-odds, bounded at about 7.

    Most scores lie near 0, where the odds tell more than the score.
    """
    return np.log(scores + 1e-3) - np.log(1 - scores + 1e-3)


def _pool(features: Encodings, values: Matrix, pooling: Pooling) -> Matrix:
    if pooling == "mean":
        return features.mean(values)
    return np.maximum.reduceat(values.astype(np.float32), features.starts)
