"""What a job's fits on Ray Train may use."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harken.models.context import Context

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit


@dataclass(frozen=True)
class Means(Context):
    """The driver's context. It hands a transformer's loop to workers."""

    checkpoints: str = ""

    def train(self, fit: "Fit", name: str) -> None:
        from harken.jobs.runtime import torch_train as torch_training

        torch_training.train(fit, f"{self.checkpoints}/{name}", self.workers)
