"""What a fit needs from whatever runs it, so that models know nothing of Ray."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol


class Context(Protocol):
    @property
    def use_gpu(self) -> bool: ...

    def report(self, step: int) -> None:
        """Say how far the fit has come."""

    def checkpoint(self, folder: Path | None) -> None:
        """Keep a copy of the folder. Every worker calls this, and all but the first pass None."""

    def last_checkpoint(self) -> AbstractContextManager[Path | None]:
        """The folder that an earlier attempt at this fit kept last."""
