"""Give a fit what it needs from whatever runs it, so that models know nothing of Ray."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from harken.models.networks.loop import Fit


@dataclass(frozen=True)
class Context:
    """One worker's view of a fit. This class is for a fit that runs alone, without checkpoints."""

    rank: int = 0
    workers: int = 1
    threads: int = 1
    use_gpu: bool = False

    keeps_checkpoints: ClassVar[bool] = False

    def train(self, fit: "Fit", name: str) -> None:
        """Train a network, and leave its best weights in it. Only the same fit has this name."""
        fit.run(self)

    def scored(self, best: float) -> None:
        """Say, after each epoch, how good the best has been."""

    def report(self, step: int) -> None:
        """Say how far the fit has come."""

    def checkpoint(self, folder: Path | None) -> None:
        """Keep a copy of the folder. Every worker calls this, and all but the first pass None."""

    def last_checkpoint(self) -> AbstractContextManager[Path | None]:
        """Give the folder that an earlier attempt at this fit kept last."""
        return nullcontext()
