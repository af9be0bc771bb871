"""What a job's fits on Ray Train may use."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from models.context import Context

if TYPE_CHECKING:
    from models.loop import Fit


@dataclass(frozen=True)
class Means(Context):
    """The driver's context. It hands a transformer's loop to workers."""

    checkpoints: str = ""

    def train(self, fit: "Fit", name: str) -> None:
        from jobs import torch_training

        torch_training.train(fit, f"{self.checkpoints}/{name}", self.workers)
