"""Score each window with a small network that is trained through the pooling of its scores."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.special import log_expit

from harken.featurize.blocks.base import Shape
from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.estimators.base import Count, Dropout, Estimator, Positive, Sample
from harken.models.estimators.isolation import keeping_random_state

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

_BATCH_ROWS = 64
_FEWEST_STEPS = 150


@dataclass(kw_only=True)
class WindowNetwork(Estimator):
    """This estimator reads the `windows` block, and pools the scores of an example's windows.

    It asks of each level, from the top down: is it this one, given that it is none above? Each
    answer's log-odds are a soft maximum over the windows.
    """

    kind: Literal["windows"] = "windows"
    pooling: Literal["any", "mean"] = "mean"
    """With `any`, no calm window can lower a post's chance of the top level."""
    sharpness: Positive = 2.0
    hidden: Count = 64
    epochs: Count = 6
    rate: Positive = 3e-3
    decay: Annotated[float, Field(ge=0)] = 0.1
    dropout: Dropout = 0.3
    input_dropout: Dropout = 0.2

    takes: ClassVar[Shape] = "windows"

    @keeping_random_state()
    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        # The shared loop would learn other weights: it clips gradients, batches rows by length,
        # seeds each step anew and holds rows out to stop early. This one learns from every row.
        import torch
        from torch import nn

        torch.manual_seed(seed)
        network = nn.Sequential(
            nn.Dropout(self.input_dropout),
            nn.Linear(sample.x[0].shape[1], self.hidden),
            nn.ReLU(),
            nn.Dropout(self.dropout),
            nn.Linear(self.hidden, sample.classes - 1),
        )
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=self.decay, fused=True)
        weights = torch.from_numpy(sample.weights / sample.weights.mean()).float()
        batches = self._batches(len(sample.y), seed)
        for step, rows in enumerate(batches):
            logs = self._forward(network, sample.x[rows])
            targets = torch.from_numpy(sample.y[rows])
            losses = nn.functional.nll_loss(logs, targets, reduction="none")
            optimizer.param_groups[0]["lr"] = self.rate * (1 - step / len(batches))
            optimizer.zero_grad()
            (losses * weights[rows]).mean().backward()
            optimizer.step()
        self.first_, self.first_bias_, self.second_, self.second_bias_ = (
            parameter.detach().numpy() for parameter in network.parameters()
        )

    def _batches(self, row_count: int, seed: int) -> Matrix:
        """Shuffle the rows as often as needed, and cut them into a full batch for each step."""
        steps = max(_FEWEST_STEPS, self.epochs * row_count // _BATCH_ROWS)
        passes = math.ceil(steps * _BATCH_ROWS / row_count)
        rng = np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(row_count) for _ in range(passes)])
        return order[: steps * _BATCH_ROWS].reshape(steps, _BATCH_ROWS)

    def _forward(self, network: "Module", x: Matrix) -> "Tensor":
        """Score each window, and pool an example's scores into log-probabilities."""
        import torch
        from torch.nn.functional import logsigmoid, pad
        from torch.nn.utils.rnn import pad_sequence

        counts = [len(windows) for windows in x]
        scores = network(torch.from_numpy(np.concatenate(x))) * self.sharpness
        padded = pad_sequence(list(scores.split(counts)), batch_first=True, padding_value=-1e9)
        odds = padded.logsumexp(1)
        if self.pooling == "mean":
            odds = odds - torch.tensor(counts).log()[:, None]
        odds = odds / self.sharpness
        none_above = logsigmoid(-odds).flip(1).cumsum(1).flip(1)
        return pad(none_above, (0, 1)) + pad(logsigmoid(odds), (1, 0))

    def predict_log_proba(self, x: Matrix) -> Matrix:
        """Repeat `_forward` in NumPy, so that rescoring a store needs no torch."""
        counts = np.array([len(windows) for windows in x])
        hidden = (np.concatenate(x) @ self.first_.T + self.first_bias_).clip(0)
        scores = (hidden @ self.second_.T + self.second_bias_).astype(float) * self.sharpness
        odds = np.logaddexp.reduceat(scores, counts.cumsum() - counts)
        if self.pooling == "mean":
            odds -= np.log(counts)[:, None]
        odds /= self.sharpness
        none_above = log_expit(-odds)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.pad(none_above, [(0, 0), (0, 1)]) + np.pad(log_expit(odds), [(0, 0), (1, 0)])
