"""A small network that scores each window, and is trained through the pooling of those scores."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.special import log_expit

from harken.featurize.blocks.base import Shape
from harken.featurize.part import Matrix
from harken.models.context import Context
from harken.models.estimators.base import Count, Dropout, Estimator, Positive, Sample
from harken.models.estimators.isolation import keeping_random_state

_BATCH = 64
_FEWEST_STEPS = 150


@dataclass(kw_only=True)
class WindowNetwork(Estimator):
    """It asks of each level, from the top down: is it this one, given that it is none above?

    Each answer's log-odds are a soft maximum over the windows. It reads the `windows` block.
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
        import torch
        from torch import nn
        from torch.nn.functional import logsigmoid, nll_loss, pad

        torch.manual_seed(seed)
        first = nn.Linear(sample.x[0].shape[1], self.hidden)
        second = nn.Linear(self.hidden, sample.classes - 1)
        dropouts = nn.Dropout(self.input_dropout), nn.Dropout(self.dropout)
        network = nn.Sequential(dropouts[0], first, nn.ReLU(), dropouts[1], second)
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=self.decay, fused=True)
        weights = torch.from_numpy(sample.weights / sample.weights.mean()).float()
        steps = max(_FEWEST_STEPS, self.epochs * len(sample.y) // _BATCH)
        rng, rounds = np.random.default_rng(seed), math.ceil(steps * _BATCH / len(sample.y))
        order = np.concatenate([rng.permutation(len(sample.y)) for _ in range(rounds)])
        for step, rows in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH)):
            counts = [len(windows) for windows in sample.x[rows]]
            each = network(torch.from_numpy(np.concatenate(sample.x[rows]))) * self.sharpness
            odds = nn.utils.rnn.pad_sequence(list(each.split(counts)), True, -1e9).logsumexp(1)
            if self.pooling == "mean":
                odds = odds - torch.tensor(counts).log()[:, None]
            odds = odds / self.sharpness
            none_above = logsigmoid(-odds).flip(1).cumsum(1).flip(1)
            logs = pad(none_above, (0, 1)) + pad(logsigmoid(odds), (1, 0))
            losses = nll_loss(logs, torch.from_numpy(sample.y[rows]), reduction="none")
            optimizer.param_groups[0]["lr"] = self.rate * (1 - step / steps)
            optimizer.zero_grad()
            (losses * weights[rows]).mean().backward()
            optimizer.step()
        self.first_, self.first_bias_, self.second_, self.second_bias_ = (
            each.detach().numpy() for each in network.parameters()
        )

    def predict_log_proba(self, x: Matrix) -> Matrix:
        """The same arithmetic in NumPy, so that rescoring a store needs no torch."""
        counts = np.array([len(windows) for windows in x])
        hidden = (np.concatenate(x) @ self.first_.T + self.first_bias_).clip(0)
        each = (hidden @ self.second_.T + self.second_bias_).astype(float) * self.sharpness
        odds = np.logaddexp.reduceat(each, counts.cumsum() - counts)
        if self.pooling == "mean":
            odds -= np.log(counts)[:, None]
        odds /= self.sharpness
        none_above = log_expit(-odds)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.pad(none_above, [(0, 0), (0, 1)]) + np.pad(log_expit(odds), [(0, 0), (1, 0)])
