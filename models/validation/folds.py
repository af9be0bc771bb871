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
"""A class with fewer examples than this gets a note."""
MOST_FOLDS = 1000
_PARTS = 10


@dataclass(frozen=True)
class Folds:
    """Folds say which examples are tested together, and which group each belongs to."""

    fold: Rows
    """Each example has the number of its fold. One at -1 is only ever learned from."""
    groups: Rows

    @classmethod
    def stratified(cls, y: Rows, groups: Rows, count: int, seed: int) -> Self:
        """Split whole groups into at most `count` folds with like shares of each level."""
        from sklearn.model_selection import StratifiedGroupKFold

        count = min(count, len(np.unique(groups)), int(np.bincount(y).max()))
        fold = np.zeros(len(y), np.intp)
        with warnings.catch_warnings(action="ignore"):  # Of classes smaller than the count.
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
            for number, (_, rows) in enumerate(splitter.split(X=y, y=y, groups=groups)):
                fold[rows] = number
        return cls.given(fold.tolist(), groups)

    @classmethod
    def holdout(cls, y: Rows, groups: Rows, seed: int) -> Self:
        """Hold out one fold of five: the first of those with the most levels."""
        fold = cls.stratified(y, groups, count=5, seed=seed).fold
        level_counts = [len(np.unique(y[fold == number])) for number in range(fold.max() + 1)]
        folds = cls.given(fold.tolist(), groups, tested=fold == np.argmax(level_counts))
        if max(level_counts) <= y.max() or len(np.unique(groups[folds.tested])) < 2:
            raise UsageError(
                "There are too few labels to hold out some of each level. Use --folds 3."
            )
        return folds

    @classmethod
    def given(cls, values: Sequence[str | int], groups: Rows, tested: Matrix = ...) -> Self:
        """Make a fold of each distinct value. `tested` marks the rows to test, by default all."""
        fold = np.full(len(values), -1)
        fold[tested] = np.unique(np.array(values)[tested], return_inverse=True)[1]
        return cls(fold, groups)

    @property
    def tested(self) -> Rows:
        """Return the rows that are tested in some fold."""
        return np.flatnonzero(self.fold >= 0)

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def split(self, number: int) -> tuple[Rows, Rows]:
        """Return a fold's training rows and test rows. No group under test is learned from."""
        tested = np.flatnonzero(self.fold == number)
        return np.flatnonzero(~np.isin(self.groups, self.groups[tested])), tested

    @property
    def parts(self) -> Rows:
        """Number the tested rows by fold, or in ten parts if the folds are too many or only one."""
        numbers = (self.groups if len(self) == 1 else self.fold)[self.tested]
        if 1 < len(self) <= 2 * _PARTS:
            return numbers
        return np.unique(numbers, return_inverse=True)[1] % _PARTS

    @property
    def parted_groups(self) -> int:
        """Count the groups that lie in more than one fold."""
        pairs = np.unique(np.column_stack([self.groups, self.fold]), axis=0)
        return int((np.bincount(pairs[:, 0]) > 1).sum())

    def check(self, y: Rows, levels: Sequence[str]) -> None:
        """Refuse too few or too many folds, or a fold whose training rows lack a level."""
        if len(self) > MOST_FOLDS or (len(self) == 1 and self.fold.min() == 0):
            raise UsageError(
                f"--folds gives {len(self):,}. It must give 2 to {MOST_FOLDS:,} folds."
            )
        for number in range(len(self)):
            training, _ = self.split(number)
            counts = np.bincount(y[training], minlength=len(levels))
            if not counts.all():
                raise UsageError(
                    f'The class "{levels[int(counts.argmin())]}" cannot be learned: one fold holds '
                    "all of its authors. Label more of it, or choose other --folds."
                )


def check_classes(y: Rows, groups: Rows, levels: Sequence[str]) -> list[str]:
    """Refuse a class too small to learn, and give a note on each that is barely large enough."""
    small = []
    notes = []
    for place, level in enumerate(levels):
        examples = np.count_nonzero(y == place)
        group_count = len(np.unique(groups[y == place]))
        if group_count < FEWEST_GROUPS:
            problem = f'"{level}" has {examples:,} labelled'
            if group_count < examples:
                problem += f", all from {group_count} author(s) or text(s)"
            small.append(problem)
        if examples < THIN:
            notes.append(
                f'the class "{level}" has only {examples} examples, so its figures are rough'
            )
    if small:
        raise UsageError(
            f"A class is too small to learn: {'; '.join(small)}. Each needs examples from at least "
            f"{FEWEST_GROUPS} authors, and does better with {THIN} or more. Label more, or merge "
            "it with a neighbouring level."
        )
    return notes
