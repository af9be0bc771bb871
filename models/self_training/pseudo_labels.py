"""Choose each class's most confident unlabelled posts, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit, logit, logsumexp

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix


class SelfTraining(BaseModel):
    """A recipe's `[self_training]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    procedure: Literal["rounds", "paper"] = "rounds"
    """Rey-Villamizar et al. (2016) add 100 posts once, in class shares and at full weight."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 3
    per_round: Annotated[int, Field(ge=1)] = 500
    """Round n chooses n times this many, afresh."""
    weight: Annotated[float, Field(gt=0, le=1)] = 0.3
    """Of a pseudo-label, beside a real label's 1."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The least probability of a post that is chosen. Only a saved teacher's is calibrated."""
    shares: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """One for each level. By default, those of the labels."""
    patience: Annotated[int, Field(ge=1)] = 2
    """How many rounds in a row may fail to hold up."""

    @property
    def in_effect(self) -> "SelfTraining":
        return (
            SelfTraining(rounds=1, per_round=100, weight=1) if self.procedure == "paper" else self
        )

    def quotas(self, y: Rows, number: int) -> Rows:
        """How many of each class a round chooses. The largest remainders get the odd ones."""
        shares = np.array(self.shares) if self.shares else np.bincount(y)
        exact = self.per_round * number * shares / shares.sum()
        whole: Rows = exact.astype(np.intp)
        whole[np.argsort(whole - exact, kind="stable")[: round(exact.sum()) - whole.sum()]] += 1
        return whole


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
