"""Give each of an author's timelines a level with a bidirectional GRU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from scipy.special import log_softmax, logsumexp

from harken.featurize.blocks.base import Shape, ragged
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.calibration import risk
from harken.models.context import Context
from harken.models.estimators.base import Count, Dropout, Estimator, Positive, Sample
from harken.models.estimators.isolation import keeping_accelerate_state, keeping_random_state

if TYPE_CHECKING:
    from torch import Tensor

# Training keeps every step's state, so it takes a longer timeline in stretches.
_STRETCH = 256


@dataclass(kw_only=True)
class Gru(Estimator):
    """This estimator reads the `sequence` block. Each timeline learns its author's label."""

    kind: Literal["gru"] = "gru"
    combine: Literal["highest", "mean", "vote"] = "highest"
    hidden: Count = 64
    dense: Count = 50
    dropout: Dropout = 0.1
    epochs: Count = 30
    rate: Positive = 1e-3
    batch_size: Count = 16
    patience: Count = 3

    takes: ClassVar[Shape] = "sequence"

    @keeping_random_state()
    @keeping_accelerate_state()
    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        import torch

        from harken.models.networks.loop import Fit, Schedule
        from harken.models.networks.objectives import CrossEntropy
        from harken.models.networks.recurrent import BiGru
        from harken.models.networks.weights import weights_of

        torch.manual_seed(seed)
        self.sizes_ = np.array([sample.x[0].shape[1] - 1, sample.classes])
        training, validation = (
            _Timelines.of(rows, sample.classes) for rows in sample.held_out(seed)
        )
        schedule = Schedule(
            epochs=self.epochs,
            rate=self.rate,
            batch_size=self.batch_size,
            patience=self.patience,
            seed=seed,
            optimizer="rmsprop",
            fading=1,
        )
        fit = Fit(BiGru(*self._sizes), CrossEntropy(), training, validation, schedule)
        fit.run(Context())
        self.safetensors_ = weights_of(fit.network)

    def predict_log_proba(self, x: Matrix) -> Matrix:
        from harken.models.networks.recurrent import BiGru
        from harken.models.networks.weights import restored

        network = restored(self.safetensors_, BiGru, *self._sizes)
        authors = []
        for posts in x:
            timelines = _split_timelines(posts)
            logits = [network(*_padded([timeline]))[0].numpy() for timeline in timelines]
            authors.append(self._combined(log_softmax(np.array(logits, float), axis=1)))
        return np.array(authors)

    @property
    def _sizes(self) -> tuple[int, int, int, float, int]:
        """Return the arguments of `BiGru`."""
        return int(self.sizes_[0]), self.hidden, self.dense, self.dropout, int(self.sizes_[1])

    def _combined(self, logs: Matrix) -> Matrix:
        """Combine the log-probabilities of an author's timelines into the author's."""
        called = logs.argmax(axis=1)
        if self.combine == "highest":
            return logs[np.lexsort((risk(np.exp(logs)), called))[-1]]
        if self.combine == "vote":  # Of two levels with as many votes, the higher wins.
            votes = np.bincount(called)
            logs = logs[called == np.flatnonzero(votes == votes.max())[-1]]
        return logsumexp(logs, axis=0) - np.log(len(logs))


@dataclass(frozen=True)
class _Timelines:
    """These are the training loop's rows: stretches of timelines, with their authors' levels."""

    values: Matrix
    lengths: list[int]
    targets: "Tensor"

    @classmethod
    def of(cls, sample: Sample, classes: int) -> "_Timelines":
        from harken.models.networks.objectives import weighted_levels

        by_author = [_stretches(posts) for posts in sample.x]
        counts = np.array([len(stretches) for stretches in by_author])
        # An author counts once, however many timelines they have.
        rows = Sample(
            x=ragged([stretch for stretches in by_author for stretch in stretches]),
            y=sample.y.repeat(counts),
            weights=(sample.weights / counts).repeat(counts),
        )
        return cls(
            rows.x,
            [len(stretch) for stretch in rows.x],
            weighted_levels(rows.y, rows.weights, classes),
        )

    def inputs(self, rows: Rows) -> tuple["Tensor", ...]:
        return _padded(self.values[rows])


def _stretches(posts: Matrix) -> list[Matrix]:
    return [
        timeline[start : start + _STRETCH]
        for timeline in _split_timelines(posts)
        for start in range(0, len(timeline), _STRETCH)
    ]


def _split_timelines(posts: Matrix) -> list[Matrix]:
    """Split an author's posts by the first column, which numbers their timelines."""
    order = posts[:, 0].argsort(kind="stable")
    return np.split(posts[order, 1:], np.flatnonzero(np.diff(posts[order, 0])) + 1)


def _padded(timelines: Sequence[Matrix]) -> tuple["Tensor", "Tensor"]:
    import torch

    padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, timelines)), batch_first=True)
    return padded, torch.tensor(list(map(len, timelines)))
