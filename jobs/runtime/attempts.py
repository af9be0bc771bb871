"""Count the processes that have died on a piece of work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from harken.jobs.runtime.private_ray import read_count, write_count

_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Attempt:
    """One try at a piece of work."""

    key: str
    crashes: int = 0
    """How many processes have died on this work before."""

    @contextmanager
    def at(self, part: object) -> Iterator["Attempt"]:
        """Begin an attempt at a part of the work. It counts as a crash if the block never ends."""
        key = f"{self.key} {part}"
        crashes = read_count(key)
        write_count(key, crashes + 1)
        try:
            yield Attempt(key, crashes)
        finally:
            write_count(key, 0)


def ignoring_attempt(work: Callable[[_Batch], _Result]) -> Callable[[_Batch, Attempt], _Result]:
    """Adapt work that is the same at every attempt."""
    return lambda batch, _: work(batch)
