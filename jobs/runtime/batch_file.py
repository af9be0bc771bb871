"""Batches of work that wait on disk."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

BATCHES_IN_A_PART = 16


@dataclass(frozen=True)
class BatchFile:
    """Pickles that this job wrote itself, one after another, in its private folder."""

    path: Path
    starts: list[int]
    """Each batch's offset, and last the file's size."""

    @classmethod
    def write(cls, path: Path, pickles: Iterable[bytes]) -> Self:
        """Write a file of batches that are already pickled."""
        with path.open("wb") as file:
            return cls(path, [0, *accumulate(map(file.write, pickles))])

    @property
    def size(self) -> int:
        """The file's size in bytes."""
        return self.starts[-1]

    def parts(self) -> list[Callable[[], Iterator[Any]]]:
        """Split the file into functions that each read a few batches."""
        return [
            partial(_read, self.path, self.starts[first], min(BATCHES_IN_A_PART, len(self) - first))
            for first in range(0, len(self), BATCHES_IN_A_PART)
        ]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[Any]:
        return _read(self.path, 0, len(self))


def _read(path: Path, start: int, count: int) -> Iterator[Any]:
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(count):
            yield pickle.load(file)
