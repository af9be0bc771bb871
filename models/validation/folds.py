"""Split examples into folds that never part a group."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harken.corpus.errors import UsageError
from harken.featurize.examples import Rows
from harken.featurize.part import Matrix

FEWEST_GROUPS = 3
"""With fewer, some fold learns a class from one author or from none."""
THIN = 20
MOST_FOLDS = 1000
_PARTS = 10


@dataclass(frozen=True)
class Folds:
    fold: Rows
    """Each example's. One at -1 is only ever learned from."""
    groups: Rows

    @classmethod
    def stratified(cls, y: Rows, groups: Rows, count: int, seed: int) -> Self:
        from sklearn.model_selection import StratifiedGroupKFold

        count = min(count, len(np.unique(groups)), int(np.bincount(y).max()))
        fold = np.zeros(len(y), np.intp)
        with warnings.catch_warnings(action="ignore"):  # Of classes smaller than the count.
            splits = StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(
                y, y, groups
            )
            for number, (_, rows) in enumerate(splits):
                fold[rows] = number
        return cls.given(fold.tolist(), groups)

    @classmethod
    def holdout(cls, y: Rows, groups: Rows, seed: int) -> Self:
        """Only one fold of five is tested: the first of those with the most levels."""
        fold = cls.stratified(y, groups, 5, seed).fold
        levels = [len(np.unique(y[fold == number])) for number in range(fold.max() + 1)]
        folds = cls.given(fold.tolist(), groups, fold == np.argmax(levels))
        if max(levels) <= y.max() or len(np.unique(groups[folds.tested])) < 2:
            raise UsageError(
                "There are too few labels to hold out some of each level. Use --folds 3."
            )
        return folds

    @classmethod
    def given(cls, values: Sequence[str | int], groups: Rows, tested: Matrix = ...) -> Self:
        fold = np.full(len(values), -1)
        fold[tested] = np.unique(np.array(values)[tested], return_inverse=True)[1]
        return cls(fold, groups)

    @property
    def tested(self) -> Rows:
        return np.flatnonzero(self.fold >= 0)

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def split(self, number: int) -> tuple[Rows, Rows]:
        """The rows to learn from and to test. Those of a group under test are never learned."""
        tested = np.flatnonzero(self.fold == number)
        return np.flatnonzero(~np.isin(self.groups, self.groups[tested])), tested

    @property
    def parts(self) -> Rows:
        """Of the tested rows: the folds, or ten batches where those are too many, or only one."""
        own = (self.groups if len(self) == 1 else self.fold)[self.tested]
        if 1 < len(self) <= 2 * _PARTS:
            return own
        return np.unique(own, return_inverse=True)[1] % _PARTS

    @property
    def parted_groups(self) -> int:
        pairs = np.unique(np.column_stack([self.groups, self.fold]), axis=0)
        return int((np.bincount(pairs[:, 0]) > 1).sum())

    def check(self, y: Rows, levels: Sequence[str]) -> None:
        if len(self) > MOST_FOLDS or (len(self) == 1 and self.fold.min() == 0):
            raise UsageError(
                f"--folds gives {len(self):,}. It must give 2 to {MOST_FOLDS:,} folds."
            )
        for number in range(len(self)):
            counts = np.bincount(y[self.split(number)[0]], minlength=len(levels))
            if not counts.all():
                raise UsageError(
                    f'The class "{levels[int(counts.argmin())]}" cannot be learned: one fold holds '
                    "all of its authors. Label more of it, or choose other --folds."
                )


def check_classes(y: Rows, groups: Rows, levels: Sequence[str]) -> list[str]:
    """Refuse a class too small to learn, and give a note on each that is barely large enough."""
    sizes = [(level, groups[y == place]) for place, level in enumerate(levels)]
    small = [
        f'"{level}" has {len(own):,} labelled'
        + (f", all from {apart} author(s) or text(s)" if apart < len(own) else "")
        for level, own in sizes
        if (apart := len(np.unique(own))) < FEWEST_GROUPS
    ]
    if small:
        raise UsageError(
            f"A class is too small to learn: {'; '.join(small)}. Each needs examples from at least "
            f"{FEWEST_GROUPS} authors, and does better with {THIN} or more. Label more, or merge "
            "it with a neighbouring level."
        )
    return [
        f'the class "{level}" has only {len(own)} examples, so its figures are rough'
        for level, own in sizes
        if len(own) < THIN
    ]
