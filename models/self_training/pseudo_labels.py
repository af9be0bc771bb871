"""Choose each class's most confident unlabelled posts, batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, logsumexp

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix


@dataclass(frozen=True)
class PseudoLabels:
    """Unlabelled posts, by their numbers, each with a level and its log-odds."""

    posts: Matrix
    y: Rows
    log_odds: Matrix

    @classmethod
    def none(cls) -> Self:
        """Make an empty set."""
        return cls(np.zeros(0, np.int64), np.zeros(0, np.intp), np.zeros(0))

    @classmethod
    def of(cls, posts: Matrix, logs: Matrix, quotas: Rows, threshold: float) -> Self:
        """Choose each level's most confident posts, up to its quota.

        They are ranked by log-odds, since naive Bayes gives many a probability of exactly 1.
        """
        y = logs.argmax(axis=1)
        others = np.where(np.eye(logs.shape[1], dtype=bool)[y], -np.inf, logs)
        odds = logs.max(axis=1) - logsumexp(others, axis=1)
        sure = odds >= logit(threshold)
        return cls(posts[sure], y[sure], odds[sure])._best(quotas)

    @classmethod
    def joined(cls, parts: Sequence[Self], quotas: Rows) -> Self:
        """Join several sets, and keep the best of each level up to its quota."""
        return cls(
            posts=np.concatenate([part.posts for part in parts]),
            y=np.concatenate([part.y for part in parts]),
            log_odds=np.concatenate([part.log_odds for part in parts]),
        )._best(quotas)

    @property
    def confidence(self) -> Matrix:
        """Each post's probability of its level."""
        return expit(self.log_odds)

    def __len__(self) -> int:
        return len(self.y)

    def _best(self, quotas: Rows) -> Self:
        """Fill the quotas. Ties go by the posts' numbers, whatever the order of the batches."""
        order = np.lexsort((self.posts, -self.log_odds, self.y))
        place = np.arange(len(order)) - self.y[order].searchsorted(self.y[order])
        kept = order[place < quotas[self.y[order]]]
        return type(self)(self.posts[kept], self.y[kept], self.log_odds[kept])
