"""The window and coverage metrics of CLPsych 2022 (Tsakalidis et al. 2022)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, harmonic_mean
from typing import Self

import numpy as np

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix

Pair = tuple[float | None, float | None]
"""Precision and recall. None is undefined."""


def window(truth: Matrix, called: Matrix, size: int) -> Pair:
    """Each true post in turn claims the earliest unclaimed call within `size` posts."""
    posts, calls = np.flatnonzero(truth), np.flatnonzero(called)
    matches = free = 0
    for post in posts:
        free = max(free, int(calls.searchsorted(post - size)))
        if free < len(calls) and calls[free] <= post + size:
            matches, free = matches + 1, free + 1
    return matches / len(calls) if len(calls) else None, matches / len(posts) if len(
        posts
    ) else None


def coverage(truth: Matrix, called: Matrix) -> Pair:
    return _covered(called, truth), _covered(truth, called)


METRICS: dict[str, Callable[[Matrix, Matrix], Pair]] = {
    "window_1": partial(window, size=1),
    "window_3": partial(window, size=3),
    "coverage": coverage,
}


@dataclass(frozen=True)
class OverTimelines:
    """As in the shared task, `f1` joins the means over the levels of precision and of recall."""

    precision: float
    recall: float
    f1: float
    per_class: dict[str, Pair]
    """Each the mean over the timelines in which it is defined."""

    @classmethod
    def of(cls, name: str, levels: Sequence[str], y: Rows, called: Rows, timelines: Rows) -> Self:
        """The posts are in order, and `timelines` says whose each is."""
        ends = np.flatnonzero(np.diff(timelines)) + 1
        each = list(zip(np.split(y, ends), np.split(called, ends), strict=True))
        per_class = {
            level: _means([METRICS[name](true == place, said == place) for true, said in each])
            for place, level in enumerate(levels)
        }
        # A level that is true somewhere but never called has no precision, and counts as 0.
        occurring = [(p or 0.0, r or 0.0) for p, r in per_class.values() if (p, r) != (None, None)]
        precision, recall = map(fmean, zip(*occurring, strict=True))
        return cls(precision, recall, float(harmonic_mean([precision, recall])), per_class)


def _means(pairs: list[Pair]) -> Pair:
    defined = ([v for v in values if v is not None] for values in zip(*pairs, strict=True))
    precision, recall = (fmean(values) if values else None for values in defined)
    return precision, recall


def _covered(these: Matrix, others: Matrix) -> float | None:
    """The mean, by length, of each of these runs' best intersection over union with another."""
    if not these.any():
        return None
    (starts, ends), total = _runs(others), 0.0
    for start, end in zip(*_runs(these), strict=True):
        near = slice(ends.searchsorted(start, "right"), starts.searchsorted(end))
        shared = np.minimum(end, ends[near]) - np.maximum(start, starts[near])
        union = np.maximum(end, ends[near]) - np.minimum(start, starts[near])
        total += (end - start) * (shared / union).max(initial=0)
    return float(total / these.sum())


def _runs(marked: Matrix) -> tuple[Matrix, Matrix]:
    edges = np.flatnonzero(np.diff(np.r_[False, marked, False]))
    return edges[::2], edges[1::2]
