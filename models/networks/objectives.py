"""Losses for the training loop, and the plainest rows to give it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from harken.featurize.examples import Rows
from harken.models.calibration import Calibrator
from harken.models.metrics.classification import macro_f1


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


@dataclass(frozen=True)
class Levels:
    """For a `Head`'s outputs: focal loss (Lin et al. 2017), and a share of contrastive loss."""

    focal: float
    contrastive: float
    temperature: float
    width: int
    """Of the text's embedding."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        logits, embeddings = outputs.tensor_split([targets.shape[1]], dim=1)
        logs = logits.log_softmax(1)
        loss = -(targets * logs * (1 - logs.exp()).clamp(min=1e-6) ** self.focal).sum(1).mean()
        if not self.contrastive:
            return loss
        each = (own for own in embeddings.tensor_split([self.width], dim=1) if own.numel())
        apart = sum(supervised_contrastive(e, targets.argmax(1), self.temperature) for e in each)
        return (1 - self.contrastive) * loss + self.contrastive * apart

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        """Macro-F1, once calibrated as the model will be."""
        logs = outputs[:, : targets.shape[1]].double().log_softmax(1).numpy()
        decision = Calibrator.fit(logs, y := targets.argmax(1).numpy())
        return macro_f1(y, decision.call(decision.probabilities(logs)))


def supervised_contrastive(embeddings: Tensor, y: Tensor, temperature: float) -> Tensor:
    """It draws rows of one level together (Gunel et al. 2021). A row with no peer adds nothing."""
    unit = functional.normalize(embeddings)
    own = torch.eye(len(y), dtype=torch.bool, device=y.device)
    logs = (unit @ unit.T / temperature).masked_fill(own, -1e4).log_softmax(1)
    peers = (y[:, None] == y) & ~own
    return -((logs * peers).sum(1) / peers.sum(1).clamp(min=1)).mean()


def weighted_levels(y: Rows, weights: NDArray[np.float64], classes: int) -> Tensor:
    """Make targets in which each row has its weight at its level, and zero elsewhere."""
    relative = torch.tensor(weights / weights.mean(), dtype=torch.float32)
    return functional.one_hot(torch.tensor(y), classes) * relative[:, None]
