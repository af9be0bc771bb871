"""Compute the window and coverage metrics of CLPsych 2022 (Tsakalidis et al. 2022)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, harmonic_mean
from typing import Self

import numpy as np

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix

Pair = tuple[float | None, float | None]
"""A pair holds precision and recall. None means undefined."""


def window(truth: Matrix, called: Matrix, size: int) -> Pair:
    """Measure precision and recall in one timeline, where a call may be `size` posts off.

    Each true post in turn claims the earliest unclaimed call within that distance.
    """
    posts = np.flatnonzero(truth)
    calls = np.flatnonzero(called)
    matches = 0
    unclaimed = 0
    for post in posts:
        unclaimed = max(unclaimed, int(calls.searchsorted(post - size)))
        if unclaimed < len(calls) and calls[unclaimed] <= post + size:
            matches += 1
            unclaimed += 1
    precision = matches / len(calls) if len(calls) else None
    recall = matches / len(posts) if len(posts) else None
    return precision, recall


def coverage(truth: Matrix, called: Matrix) -> Pair:
    """Measure precision and recall in one timeline, by how far true and called runs overlap."""
    return _covered(called, truth), _covered(truth, called)


METRICS: dict[str, Callable[[Matrix, Matrix], Pair]] = {
    "window_1": partial(window, size=1),
    "window_3": partial(window, size=3),
    "coverage": coverage,
}


@dataclass(frozen=True)
class OverTimelines:
    """This is one metric's result over all timelines.

    As in the shared task, `f1` joins the means over the levels of precision and of recall.
    """

    precision: float
    recall: float
    f1: float
    per_class: dict[str, Pair]
    """Each value is the mean over the timelines in which it is defined."""

    @classmethod
    def of(cls, name: str, levels: Sequence[str], y: Rows, called: Rows, timelines: Rows) -> Self:
        """Compute the named metric. The posts are in order, and `timelines` numbers them."""
        ends = np.flatnonzero(np.diff(timelines)) + 1
        pairs = list(zip(np.split(y, ends), np.split(called, ends), strict=True))
        metric = METRICS[name]
        per_class = {
            level: _means([metric(truth == place, calls == place) for truth, calls in pairs])
            for place, level in enumerate(levels)
        }
        # A level that is true somewhere but never called has no precision, and counts as 0.
        occurring = [(p or 0.0, r or 0.0) for p, r in per_class.values() if (p, r) != (None, None)]
        precision, recall = map(fmean, zip(*occurring, strict=True))
        return cls(precision, recall, float(harmonic_mean([precision, recall])), per_class)


def _means(pairs: list[Pair]) -> Pair:
    precisions = [precision for precision, _ in pairs if precision is not None]
    recalls = [recall for _, recall in pairs if recall is not None]
    return fmean(precisions) if precisions else None, fmean(recalls) if recalls else None


def _covered(these: Matrix, others: Matrix) -> float | None:
    """Average, by length, each of these runs' best intersection over union with another."""
    if not these.any():
        return None
    starts, ends = _runs(others)
    total = 0.0
    for start, end in zip(*_runs(these), strict=True):
        near = slice(ends.searchsorted(start, "right"), starts.searchsorted(end))
        shared = np.minimum(end, ends[near]) - np.maximum(start, starts[near])
        union = np.maximum(end, ends[near]) - np.minimum(start, starts[near])
        total += (end - start) * (shared / union).max(initial=0)
    return float(total / these.sum())


def _runs(marked: Matrix) -> tuple[Matrix, Matrix]:
    """Find the starts and ends of the runs of marked posts."""
    edges = np.flatnonzero(np.diff(np.r_[False, marked, False]))
    return edges[::2], edges[1::2]
