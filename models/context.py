"""What a fit needs from whatever runs it, so that models know nothing of Ray."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit


@dataclass(frozen=True)
class Context:
    """As it stands, that of a fit that runs alone and keeps no checkpoints."""

    rank: int = 0
    workers: int = 1
    threads: int = 1
    use_gpu: bool = False

    keeps_checkpoints: ClassVar[bool] = False

    def train(self, fit: "Fit", name: str) -> None:
        """Leave the best weights in the fit's network. Only the same fit has the same name."""
        fit.run(self)

    def scored(self, best: float) -> None:
        """Say, after each epoch, how good the best has been."""

    def report(self, step: int) -> None:
        """Say how far the fit has come."""

    def checkpoint(self, folder: Path | None) -> None:
        """Keep a copy of the folder. Every worker calls this, and all but the first pass None."""

    def last_checkpoint(self) -> AbstractContextManager[Path | None]:
        """The folder that an earlier attempt at this fit kept last."""
        return nullcontext()
