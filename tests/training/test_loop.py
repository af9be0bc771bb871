import shutil
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from models.loop import Fit, Schedule, length_groups


@dataclass
class Points:
    values: torch.Tensor
    targets: torch.Tensor

    @property
    def lengths(self):
        return [1] * len(self.values)

    def inputs(self, rows):
        return (self.values[rows],)


class Squares:
    def loss(self, outputs, targets):
        return ((outputs - targets) ** 2).mean()

    def score(self, outputs, targets):
        return -self.loss(outputs, targets).item()


@dataclass
class Folder:
    """Keeps checkpoints in a folder, and can die at a given step."""

    path: Path
    dies_at: int | None = None
    use_gpu: bool = False
    step: int = 0

    def report(self, step):
        self.step = step
        if step == self.dies_at:
            raise KeyboardInterrupt

    def checkpoint(self, folder):
        shutil.copytree(folder, self.path, dirs_exist_ok=True)

    def last_checkpoint(self):
        return nullcontext(self.path if self.path.exists() else None)


def line(dropout=0.0, validation_sign=1, **schedule):
    torch.manual_seed(0)
    x = torch.randn(96, 3)
    y = x @ torch.tensor([[1.0], [-2.0], [0.5]])
    network = nn.Sequential(nn.Linear(3, 8), nn.Dropout(dropout), nn.Linear(8, 1))
    settings = replace(Schedule(epochs=6, rate=0.05, batch_size=16, checkpoint_steps=4), **schedule)
    return Fit(
        network,
        Squares(),
        Points(x[:64], y[:64]),
        Points(x[64:], validation_sign * y[64:]),
        settings,
    )


def weights(fit):
    return nn.utils.parameters_to_vector(fit.network.parameters()).detach()


@given(lengths=st.lists(st.integers(1, 100), min_size=1, max_size=60), size=st.integers(1, 9))
def test_groups_hold_every_row_once_among_rows_of_its_length(lengths, size):
    groups = length_groups(lengths, size, np.random.default_rng(0))
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))
    spread = sum(np.ptp([lengths[row] for row in rows]) for rows in groups)
    assert spread <= np.ptp(lengths) + 2 * len(groups)


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path):
    whole = line(dropout=0.2, checkpoint_steps=5, patience=9)
    whole.run(Folder(tmp_path / "whole"))
    with pytest.raises(KeyboardInterrupt):
        line(dropout=0.2, checkpoint_steps=5, patience=9).run(Folder(tmp_path / "cut", dies_at=11))
    resumed = line(dropout=0.2, checkpoint_steps=5, patience=9)
    resumed.run(Folder(tmp_path / "cut", dies_at=10))
    assert torch.equal(weights(resumed), weights(whole))


def test_a_fit_that_gets_worse_stops_and_keeps_its_best_epoch(tmp_path):
    fit, context = line(validation_sign=-1, rate=0.01), Folder(tmp_path / "run")
    fit.run(context)
    with torch.no_grad():
        score = Squares().score(fit.network(fit.validation.values), fit.validation.targets)
    scores = fit.load_best(context.path)
    assert (len(scores), context.step) == (3, 12)
    assert score == pytest.approx(scores[0], rel=0.02) != scores[-1]


def test_two_workers_learn_what_one_does_and_a_second_call_resumes(ray, tmp_path):
    from ray import cloudpickle

    from jobs.torch_training import train
    from tests.training import test_loop

    cloudpickle.register_pickle_by_value(test_loop)
    alone, shared, steps = line(), line(), []
    alone.run(Folder(tmp_path / "alone"))
    scores = train(shared, tmp_path / "shared", 2, steps.append)
    assert scores[-1] > scores[0] and steps[0] == 1
    # Each worker saw half of every batch, so only averaged gradients give this.
    torch.testing.assert_close(weights(shared), weights(alone), atol=0.03, rtol=0)
    steps.clear()
    assert train(line(), tmp_path / "shared", 2, steps.append) == scores
    assert steps == []
