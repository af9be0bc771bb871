"""The block of a forecaster's errors. It is here, and not in `featurize`, as it needs the loop."""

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
from harken.models.estimators.isolation import keeping_random_state

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit

_HELD_OUT = 0.1


@dataclass(kw_only=True, unsafe_hash=True)
class Anomaly(OfTimeline):
    """How far each of a post's affect scores lies from what the posts before it led to expect.

    Its forecaster needs no labels. Unless it has been given one, `fit` trains one on its own rows.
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
        """Before a timeline's start lie scores of zero, which no post has."""
        return np.nan_to_num(examples.past(self.posts))

    def fit(self, x: Matrix, y: object = None) -> Self:
        self.load_state(
            self._pretrained or _trained(replace(self, weight=1, scale="none"), x.tobytes())
        )
        return super().fit(self._errors(x))

    def transform(self, x: Matrix) -> Matrix:
        return super().transform(self._errors(x))

    @keeping_random_state()
    def forecasting(self, x: Matrix) -> "Fit":
        """The last rows, and so mostly whole timelines, say when to stop."""
        import torch

        from harken.models.networks.loop import Fit, Schedule
        from harken.models.networks.objectives import Huber, Tensors
        from harken.models.networks.recurrent import Forecaster

        torch.manual_seed(0)
        held = max(1, round(_HELD_OUT * len(x)))
        learned, checked = (
            Tensors(torch.tensor(rows[:, :-1]), torch.tensor(rows[:, -1]))
            for rows in (x[:-held], x[-held:])
        )
        schedule = Schedule(
            self.epochs,
            self.rate,
            self.batch_size,
            self.patience,
            checkpoint_steps=2000,
            optimizer="adam",
            fading=0.9,
        )
        return Fit(Forecaster(self.hidden), Huber(), learned, checked, schedule)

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
        forecasts = [network(part) for part in torch.tensor(x[:, :-1]).split(2048)]
        return np.abs(x[:, -1] - torch.cat(forecasts).numpy())


@lru_cache(maxsize=12)
@keeping_random_state()
def _trained(block: Anomaly, rows: bytes) -> Learned:
    """Trials and rival recipes on the same fold share a forecaster."""
    fit = block.forecasting(np.frombuffer(rows, "f4").reshape(-1, block.posts + 1, len(NAMES)))
    fit.run(Context())
    return block.state_after(fit)
