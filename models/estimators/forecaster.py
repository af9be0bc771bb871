"""Turn a forecaster's errors into features.

This block is here, and not in `featurize`, because it needs the training loop.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from harken.featurize.blocks.timelines import Back, OfTimeline
from harken.featurize.examples import Examples
from harken.featurize.part import Learned, Matrix
from harken.featurize.scores import NAMES
from harken.models.context import Context
from harken.models.estimators.base import Count, Positive
from harken.models.estimators.isolation import keeping_accelerate_state, keeping_random_state

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit

_HELD_OUT = 0.1
_BATCH_ROWS = 2048


@dataclass(kw_only=True, unsafe_hash=True)
class Anomaly(OfTimeline):
    """This block measures how far a post's affect scores lie from their forecast.

    The forecaster reads the posts before it, and needs no labels. Unless the block has been given
    a pretrained one, `fit` trains one on its own rows.
    """

    block: Literal["anomaly"] = "anomaly"
    posts: Back = 3
    hidden: Count = 100
    epochs: Count = 20
    rate: Positive = 1e-3
    batch_size: Count = 16
    patience: Count = 3

    @property
    def source(self) -> str:
        return self.extraction

    def extract(self, examples: Examples) -> Matrix:
        """Extract the scores of each post and those before it.

        Before a timeline's start lie scores of zero, which no post has.
        """
        return np.nan_to_num(examples.past(self.posts))

    def fit(self, x: Matrix, y: object = None) -> Self:
        if self._pretrained:
            self.load_state(self._pretrained)
        else:
            # Weight and scale do not change the forecaster, so they are kept out of the cache key.
            self.load_state(_trained(replace(self, weight=1, scale="none"), x.tobytes()))
        return super().fit(self._errors(x))

    def transform(self, x: Matrix) -> Matrix:
        return super().transform(self._errors(x))

    @keeping_random_state()
    def forecasting(self, x: Matrix) -> "Fit":
        """Set up the training of a new forecaster on extracted rows.

        The last rows, and so mostly whole timelines, say when to stop.
        """
        import torch

        from harken.models.networks.loop import Fit, Schedule
        from harken.models.networks.objectives import Huber, Tensors
        from harken.models.networks.recurrent import Forecaster

        torch.manual_seed(0)
        held = max(1, round(_HELD_OUT * len(x)))
        training, validation = (
            Tensors(torch.tensor(rows[:, :-1]), torch.tensor(rows[:, -1]))
            for rows in (x[:-held], x[-held:])
        )
        schedule = Schedule(
            epochs=self.epochs,
            rate=self.rate,
            batch_size=self.batch_size,
            patience=self.patience,
            checkpoint_steps=2000,
            optimizer="adam",
            fading=0.9,
        )
        return Fit(Forecaster(self.hidden), Huber(), training, validation, schedule)

    def state_after(self, fit: "Fit") -> Learned:
        """Return the state that holds the network of a `forecasting` fit that has run."""
        from harken.models.networks.weights import weights_of

        return {"safetensors_": weights_of(fit.network)}

    def _errors(self, x: Matrix) -> Matrix:
        import torch

        from harken.models.networks.recurrent import Forecaster
        from harken.models.networks.weights import restored

        self.safetensors_: bytes
        network = restored(self.safetensors_, Forecaster, self.hidden)
        forecasts = [network(batch) for batch in torch.tensor(x[:, :-1]).split(_BATCH_ROWS)]
        return np.abs(x[:, -1] - torch.cat(forecasts).numpy())


@lru_cache(maxsize=12)
@keeping_random_state()
@keeping_accelerate_state()
def _trained(block: Anomaly, rows: bytes) -> Learned:
    """Train a forecaster. The cache lets trials and rival recipes on one fold share it."""
    x = np.frombuffer(rows, np.float32).reshape(-1, block.posts + 1, len(NAMES))
    fit = block.forecasting(x)
    fit.run(Context())
    return block.state_after(fit)
