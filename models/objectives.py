"""Losses for the training loop, and the plainest rows to give it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from featurize.examples import Rows
from models.estimators.base import Sample


@dataclass(frozen=True)
class Tensors:
    """Rows of one size."""

    values: Tensor
    targets: Tensor

    @property
    def lengths(self) -> Sequence[int]:
        return [1] * len(self.values)

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        return (self.values[rows],)


class Huber:
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.huber_loss(outputs, targets)

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        return -self.loss(outputs, targets).item()


class CrossEntropy:
    """Its targets are those of `weighted_levels`."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -(targets * outputs.log_softmax(1)).sum(1).mean()

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        return -self.loss(outputs, targets).item()


def weighted_levels(sample: Sample, classes: int) -> Tensor:
    """Each row has its weight at its level, and zero elsewhere."""
    weights = torch.tensor(sample.weights / sample.weights.mean(), dtype=torch.float32)
    return functional.one_hot(torch.tensor(sample.y), classes) * weights[:, None]
