"""Blocks of work that wait on disk."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class BlockFile:
    """Pickles that this job wrote itself, one after another, in its private folder."""

    path: Path
    count: int
    size: int

    @classmethod
    def written(cls, path: Path, pickles: Iterable[bytes]) -> Self:
        with path.open("wb") as file:
            sizes = list(map(file.write, pickles))
        return cls(path, len(sizes), sum(sizes))

    def __iter__(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            for _ in range(self.count):
                yield pickle.load(file)
