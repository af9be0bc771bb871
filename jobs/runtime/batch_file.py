"""Blocks of work that wait on disk."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

BLOCKS_IN_A_PART = 16


@dataclass(frozen=True)
class BatchFile:
    """Pickles that this job wrote itself, one after another, in its private folder."""

    path: Path
    starts: list[int]
    """Each block's offset, and last the file's size."""

    @classmethod
    def written(cls, path: Path, pickles: Iterable[bytes]) -> Self:
        with path.open("wb") as file:
            return cls(path, [0, *accumulate(map(file.write, pickles))])

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    @property
    def size(self) -> int:
        return self.starts[-1]

    def parts(self) -> list[Callable[[], Iterator[Any]]]:
        return [
            partial(_read, self.path, self.starts[first], min(BLOCKS_IN_A_PART, self.count - first))
            for first in range(0, self.count, BLOCKS_IN_A_PART)
        ]

    def __iter__(self) -> Iterator[Any]:
        return _read(self.path, 0, self.count)


def _read(path: Path, start: int, count: int) -> Iterator[Any]:
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(count):
            yield pickle.load(file)
