"""The loop for networks that Ray Train fits: data-parallel, resumable, with early stopping."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, gather_object
from numpy.typing import NDArray
from torch import Tensor, nn

from harken.corpus.errors import JobError
from harken.featurize.encoder.batching import fastest_dtype
from harken.featurize.examples import Rows
from harken.models.context import Context

_PRECISIONS = {torch.float32: "no", torch.bfloat16: "bf16", torch.float16: "fp16"}
_STATE = "state.pt"
_WARM_UP = 0.06
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "rmsprop": partial(torch.optim.RMSprop, alpha=0.9),
}


class NetworkData(Protocol):
    """Rows to learn from, or to validate on."""

    @property
    def lengths(self) -> Sequence[int]:
        """The size of each row. Rows of a like size share a batch."""

    @property
    def targets(self) -> Tensor:
        """The target of each row, as the objective reads it."""

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        """Gather the network's arguments for these rows."""


class Objective(Protocol):
    """A loss to train by, and a score to stop by."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the mean loss of a batch."""

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        """Score the outputs for the validation rows. Higher is better."""


@dataclass(frozen=True)
class Schedule:
    """The length, learning rate and optimizer of a fit.

    `batch_size` is shared among the workers, so their number does not change a mean loss.
    """

    epochs: int
    rate: float
    batch_size: int
    patience: int = 2
    seed: int = 0
    checkpoint_steps: int = 200
    optimizer: Literal["adamw", "adam", "rmsprop"] = "adamw"
    fading: float | None = None
    """Multiplies the rate after each epoch. Without it, the rate warms up and then falls to 0."""


@dataclass(frozen=True)
class Fit:
    """A network and what to train it on. Only parameters that require a gradient are trained."""

    network: nn.Module
    objective: Objective
    training: NetworkData
    validation: NetworkData
    schedule: Schedule
    chances: NDArray[np.float64] | None = None
    """With these, an epoch draws its rows at random, and does not take each once."""

    @cached_property
    def steps_per_epoch(self) -> int:
        """The number of batches in an epoch."""
        return math.ceil(len(self.training.lengths) / self.schedule.batch_size)

    @property
    def steps(self) -> int:
        """The number of steps in all, unless the fit stops early."""
        return self.steps_per_epoch * self.schedule.epochs

    def rate(self, step: int) -> float:
        """Compute the learning rate at a step."""
        if self.schedule.fading:
            return self.schedule.rate * self.schedule.fading ** (step // self.steps_per_epoch)
        done = (step + 0.5) / self.steps
        return self.schedule.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))

    def run(self, context: Context) -> None:
        """Train on this worker, from the last checkpoint if any, and end on the best weights."""
        _Worker(self, context).train()

    def load_best(self, checkpoint: Path) -> list[float]:
        """Take the best weights from a checkpoint, and return each epoch's validation score."""
        state = _read(checkpoint)
        self.network.load_state_dict(state["best"], strict=False)
        scores: list[float] = state["scores"]
        return scores


class _Worker:
    def __init__(self, fit: Fit, context: Context) -> None:
        self.fit = fit
        self.context = context
        device = torch.device("cuda" if context.use_gpu else "cpu")
        # Without `cpu=True`, workers on CPUs would each train a model of their own.
        self.accelerator = Accelerator(
            cpu=not context.use_gpu,
            mixed_precision=_PRECISIONS[fastest_dtype(device)],
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        self.trained = {
            name: parameter
            for name, parameter in fit.network.named_parameters()
            if parameter.requires_grad
        }
        optimizer = _OPTIMIZERS[fit.schedule.optimizer](self.trained.values())
        self.network, self.optimizer = self.accelerator.prepare(fit.network, optimizer)
        self.step = 0
        self.scores: list[float] = []
        self.best: dict[str, Tensor] = {}

    def train(self) -> None:
        self._restore()
        while self.step < self.fit.steps and not self._stalled():
            epoch, done = divmod(self.step, self.fit.steps_per_epoch)
            for rows in self._batches(epoch)[done:]:
                self._learn(rows)
                self.step += 1
                self.context.report(self.step)
                ends_epoch = self.step % self.fit.steps_per_epoch == 0
                if ends_epoch:
                    self._validate()
                if ends_epoch or self.step % self.fit.schedule.checkpoint_steps == 0:
                    self._save()
        self.fit.network.load_state_dict(self.best, strict=False)

    def _batches(self, epoch: int) -> list[Rows]:
        rng = np.random.default_rng([self.fit.schedule.seed, epoch])
        lengths = np.asarray(self.fit.training.lengths)
        rows = np.arange(len(lengths))
        if self.fit.chances is not None:
            rows = rng.choice(rows, len(rows), p=self.fit.chances)
            # Without this jitter, the copies of a row have one length and would share a batch.
            lengths = lengths[rows] * rng.uniform(0.85, 1.15, len(rows))
        return [rows[batch] for batch in length_groups(lengths, self.fit.schedule.batch_size, rng)]

    def _stalled(self) -> bool:
        since_best = len(self.scores) - 1 - int(np.argmax(self.scores)) if self.scores else 0
        return since_best >= self.fit.schedule.patience

    def _learn(self, rows: Rows) -> None:
        rank = self.accelerator.process_index
        workers = self.accelerator.num_processes
        # Every worker must take every step, so a batch of too few rows is repeated.
        share = np.resize(rows, max(len(rows), workers))[rank::workers]
        # The rate and the dropout follow from the step alone, so a resumed run repeats them.
        torch.manual_seed(hash((self.fit.schedule.seed, self.step, rank)))
        for group in self.optimizer.param_groups:
            group["lr"] = self.fit.rate(self.step)
        self.network.train()
        outputs = self._forward(self.network, self.fit.training, share)
        targets = self.fit.training.targets[share].to(outputs.device)
        self.accelerator.backward(self.fit.objective.loss(outputs, targets))
        self.accelerator.clip_grad_norm_(self.trained.values(), max_norm=1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _forward(self, network: nn.Module, data: NetworkData, rows: Rows) -> Tensor:
        inputs = [tensor.to(self.accelerator.device) for tensor in data.inputs(rows)]
        outputs: Tensor = network(*inputs)
        return outputs

    def _validate(self) -> None:
        data = self.fit.validation
        batches = length_groups(
            data.lengths, self.fit.schedule.batch_size, np.random.default_rng(0)
        )
        share = batches[self.accelerator.process_index :: self.accelerator.num_processes]
        # Not through the data-parallel wrapper, which would wait for a worker that has no batch.
        network = self.fit.network.eval()
        with torch.no_grad():
            parts = gather_object(
                [(rows, self._forward(network, data, rows).cpu()) for rows in share]
            )
        targets = data.targets[np.concatenate([rows for rows, _ in parts])]
        outputs = torch.cat([outputs for _, outputs in parts])
        if not outputs.isfinite().all():
            raise JobError("Training gave numbers that are not finite. Lower its rate.")
        score = self.fit.objective.score(outputs, targets)
        if not self.scores or score > max(self.scores):
            self.best = {
                name: parameter.detach().cpu().clone() for name, parameter in self.trained.items()
            }
        self.scores.append(score)
        self.context.scored(max(self.scores))

    def _save(self) -> None:
        if not self.context.keeps_checkpoints:
            return
        if not self.accelerator.is_main_process:
            self.context.checkpoint(None)
            return
        state = {
            "step": self.step,
            "scores": self.scores,
            "best": self.best,
            "weights": self.trained,
            "optimizer": self.optimizer.state_dict(),
        }
        with tempfile.TemporaryDirectory() as folder:
            torch.save(state, Path(folder, _STATE))
            self.context.checkpoint(Path(folder))

    def _restore(self) -> None:
        with self.context.last_checkpoint() as folder:
            if folder is not None:
                state = _read(folder)
                self.step = state["step"]
                self.scores = state["scores"]
                self.best = state["best"]
                self.fit.network.load_state_dict(state["weights"], strict=False)
                self.optimizer.load_state_dict(state["optimizer"])


def length_groups(
    lengths: Sequence[int] | NDArray[Any], size: int, rng: np.random.Generator
) -> list[Rows]:
    """Deal every row once into shuffled batches, whose rows are of a like length."""
    # The jitter changes each row's companions from one epoch to the next.
    order = np.argsort(np.asarray(lengths) + rng.uniform(0, 2, len(lengths)))
    return [order[start : start + size] for start in rng.permutation(range(0, len(order), size))]


def _read(checkpoint: Path) -> dict[str, Any]:
    state: dict[str, Any] = torch.load(checkpoint / _STATE, map_location="cpu", weights_only=True)
    return state
