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
    """Rows of one size, for the training loop."""

    values: Tensor
    targets: Tensor

    @property
    def lengths(self) -> Sequence[int]:
        """The same length for every row."""
        return [1] * len(self.values)

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        """Gather the network's one argument for these rows."""
        return (self.values[rows],)


class Huber:
    """The objective of a regression."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the mean Huber loss."""
        return functional.huber_loss(outputs, targets)

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        """Negate the loss, so that higher is better."""
        return -self.loss(outputs, targets).item()


class CrossEntropy:
    """The objective of a classifier, whose targets come from `weighted_levels`."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the mean weighted cross-entropy."""
        return -(targets * outputs.log_softmax(1)).sum(1).mean()

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        """Negate the loss, so that higher is better."""
        return -self.loss(outputs, targets).item()


@dataclass(frozen=True)
class Levels:
    """The objective of a `Head`: focal loss (Lin et al. 2017), and a share of contrastive loss."""

    focal: float
    contrastive: float
    temperature: float
    width: int
    """The width of the text's embedding. That of any VADER scores follows it."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the focal loss of the logits, mixed with the embeddings' contrastive loss."""
        logits, embeddings = outputs.tensor_split([targets.shape[1]], dim=1)
        logs = logits.log_softmax(1)
        loss = -(targets * logs * (1 - logs.exp()).clamp(min=1e-6) ** self.focal).sum(1).mean()
        if not self.contrastive:
            return loss
        y = targets.argmax(1)
        parts = [part for part in embeddings.tensor_split([self.width], dim=1) if part.numel()]
        contrastive = sum(supervised_contrastive(part, y, self.temperature) for part in parts)
        return (1 - self.contrastive) * loss + self.contrastive * contrastive

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        """Compute macro-F1, after calibrating as the model will be calibrated."""
        logs = outputs[:, : targets.shape[1]].double().log_softmax(1).numpy()
        y = targets.argmax(1).numpy()
        calibrator = Calibrator.fit(logs, y)
        return macro_f1(y, calibrator.call(calibrator.probabilities(logs)))


def supervised_contrastive(embeddings: Tensor, y: Tensor, temperature: float) -> Tensor:
    """Compute a loss that draws the rows of one level together (Gunel et al. 2021).

    A row that is alone at its level adds nothing.
    """
    normalised = functional.normalize(embeddings)
    itself = torch.eye(len(y), dtype=torch.bool, device=y.device)
    logs = (normalised @ normalised.T / temperature).masked_fill(itself, -1e4).log_softmax(1)
    peers = (y[:, None] == y) & ~itself
    return -((logs * peers).sum(1) / peers.sum(1).clamp(min=1)).mean()


def weighted_levels(y: Rows, weights: NDArray[np.float64], classes: int) -> Tensor:
    """Make targets in which each row has its weight at its level, and zero elsewhere."""
    relative = torch.tensor(weights / weights.mean(), dtype=torch.float32)
    return functional.one_hot(torch.tensor(y), classes) * relative[:, None]
