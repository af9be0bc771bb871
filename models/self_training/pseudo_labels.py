"""Choose each class's most confident unlabelled posts, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, logsumexp

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix


@dataclass(frozen=True)
class PseudoLabels:
    """Posts of the pool, by their numbers, each with a level and its log-odds."""

    posts: Matrix
    y: Rows
    log_odds: Matrix

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.intp), np.zeros(0))

    @classmethod
    def of(cls, posts: Matrix, logs: Matrix, quotas: Rows, threshold: float) -> Self:
        """By log-odds, since naive Bayes gives a probability of exactly 1 to many long posts."""
        y = logs.argmax(axis=1)
        others = np.where(np.eye(logs.shape[1], dtype=bool)[y], -np.inf, logs)
        odds = logs.max(axis=1) - logsumexp(others, axis=1)
        sure = odds >= logit(threshold)
        return cls(posts[sure], y[sure], odds[sure])._best(quotas)

    @classmethod
    def joined(cls, parts: Sequence[Self], quotas: Rows) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))._best(quotas)

    @property
    def confidence(self) -> Matrix:
        return expit(self.log_odds)

    def __len__(self) -> int:
        return len(self.y)

    def _best(self, quotas: Rows) -> Self:
        """Ties go by the posts' numbers, so the order of the blocks makes no difference."""
        order = np.lexsort((self.posts, -self.log_odds, self.y))
        place = np.arange(len(order)) - self.y[order].searchsorted(self.y[order])
        kept = order[place < quotas[self.y[order]]]
        return type(self)(self.posts[kept], self.y[kept], self.log_odds[kept])
