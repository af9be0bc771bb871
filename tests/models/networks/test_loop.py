import shutil
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from harken.models.context import Context
from harken.models.networks.loop import Fit, Schedule, length_groups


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


@dataclass(frozen=True, kw_only=True)
class Folder(Context):
    """Keeps checkpoints in a folder, and can die at a given step."""

    path: Path
    dies_at: int | None = None
    steps: list = field(default_factory=list)
    keeps_checkpoints = True

    def report(self, step):
        self.steps.append(step)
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
    whole.run(Folder(path=tmp_path / "whole"))
    with pytest.raises(KeyboardInterrupt):
        line(dropout=0.2, checkpoint_steps=5, patience=9).run(
            Folder(path=tmp_path / "cut", dies_at=11)
        )
    resumed = line(dropout=0.2, checkpoint_steps=5, patience=9)
    resumed.run(Folder(path=tmp_path / "cut", dies_at=10))
    assert torch.equal(weights(resumed), weights(whole))


def test_a_fit_that_gets_worse_stops_and_keeps_its_best_epoch(tmp_path):
    fit, context = line(validation_sign=-1, rate=0.01), Folder(path=tmp_path / "run")
    fit.run(context)
    with torch.no_grad():
        score = Squares().score(fit.network(fit.validation.values), fit.validation.targets)
    scores = fit.load_best(context.path)
    assert (len(scores), context.steps[-1]) == (3, 12)
    assert score == pytest.approx(scores[0], rel=0.02) != scores[-1]


def test_rows_are_drawn_by_their_chances(tmp_path):
    fit, seen = replace(line(epochs=1), chances=np.r_[0.5, 0.5, np.zeros(62)]), set()
    inputs = fit.training.inputs
    fit.training.inputs = lambda rows: seen.update(rows) or inputs(rows)
    fit.run(Context())
    assert seen == {0, 1}


@dataclass(frozen=True)
class Witnessed(Fit):
    folder: Path = Path()

    def run(self, context):
        super().run(context)
        torch.save(weights(self), self.folder / f"worker-{context.rank}")


def test_two_workers_end_with_equal_weights_which_are_those_of_one(ray, tmp_path):
    from ray import cloudpickle

    from harken.jobs.runtime.session import Session
    from tests.models.networks import test_loop

    cloudpickle.register_pickle_by_value(test_loop)
    alone, shared = line(), Witnessed(**vars(line()), folder=tmp_path)
    alone.run(Context())
    with Session() as session:
        executor = replace(session.ray(), workers=2, checkpoints=str(tmp_path))
        scores = executor.train(shared, "shared")
    first, second = (torch.load(tmp_path / f"worker-{rank}") for rank in range(2))
    assert scores[-1] > scores[0]
    assert torch.equal(first, second) and torch.equal(first, weights(shared))
    # Each worker saw half of every batch, so only averaged gradients give this.
    torch.testing.assert_close(first, weights(alone), atol=0.03, rtol=0)
