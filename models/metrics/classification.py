"""Measure how good a model's calls and probabilities are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix
from harken.models.calibration import risk
from harken.models.metrics.timelines import METRICS, OverTimelines

_BOOTSTRAP_SAMPLES = 1000
_BINS = 10
_QUEUE_PERCENTS = (1, 5, 10)
Curve = list[tuple[float, float]]


@dataclass(frozen=True)
class PerClass:
    """These are the metrics of one level."""

    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Flagged:
    """These metrics are for two classes: the lowest level, and any level above it."""

    f1: float
    f2: float
    accuracy: float
    true_positive_rate: float
    false_positive_rate: float
    auc: float | None


@dataclass(frozen=True)
class Metrics:
    """These are all the metrics of a model on one set of labelled examples."""

    examples: int
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    per_class: dict[str, PerClass]
    accuracy: float
    """Accuracy is also micro-F1."""
    weighted_f1: float
    macro_f1_above_lowest: float
    flagged: Flagged
    floors: dict[str, float]
    """These are the macro-F1 of calling a random level, and of always calling the commonest."""
    calibration_error: float
    log_loss: float
    top_found: dict[str, float | None]
    """This share of the top level lies in the first part of a queue ranked by risk."""
    confusion: list[list[int]]
    """The matrix has a row for each true level."""
    reliability: dict[str, Curve]
    """Each level's curve pairs the mean probability in a bin with the true share."""
    recall_curve: Curve
    timelines: dict[str, OverTimelines] | None = field(default=None, kw_only=True)
    """A model of timelines also has the window and coverage metrics."""

    @classmethod
    def of(
        cls,
        levels: Sequence[str],
        y: Rows,
        called: Rows,
        probabilities: Matrix,
        groups: Rows,
        timelines: Rows | None = None,
    ) -> Self:
        """Measure calls and probabilities against the true levels `y`.

        The interval resamples whole `groups`. `timelines` numbers each post's timeline.
        """
        matrix = confusion(y, called, len(levels))
        one_hot = np.eye(len(levels))[y]
        support = matrix.sum(axis=1)
        hits = np.diag(matrix)
        precision = _ratio(hits, matrix.sum(axis=0))
        recall = _ratio(hits, support)
        f1 = _f1(matrix)
        low, high = np.quantile(resampled(y, [called], groups), [0.025, 0.975])
        places, top_recall = _recall_along_queue(y == len(levels) - 1, risk(probabilities))
        queue_heads = {f"{n}%": math.ceil(len(y) * n / 100) for n in _QUEUE_PERCENTS}
        commonest = np.outer(support, np.eye(len(levels))[support.argmax()])
        over_timelines = None
        if timelines is not None:
            over_timelines = {
                name: OverTimelines.of(name, levels, y, called, timelines) for name in METRICS
            }
        return cls(
            examples=len(y),
            macro_f1=_macro(matrix),
            macro_f1_interval=(float(low), float(high)),
            per_class={
                level: PerClass(
                    float(precision[k]), float(recall[k]), float(f1[k]), int(support[k])
                )
                for k, level in enumerate(levels)
            },
            accuracy=float(hits.sum() / len(y)),
            weighted_f1=float(f1 @ support / len(y)),
            macro_f1_above_lowest=_macro(matrix, lowest=1),
            flagged=_flagged(y > 0, called > 0, 1 - probabilities[:, 0]),
            floors={
                "random": _macro(np.outer(support, support > 0) / np.count_nonzero(support)),
                "commonest": _macro(commonest),
            },
            calibration_error=_calibration_error(probabilities, y),
            log_loss=float(-np.log((probabilities * one_hot).sum(axis=1) + 1e-12).mean()),
            top_found={
                name: float(np.interp(rows, places, top_recall)) if support[-1] else None
                for name, rows in queue_heads.items()
            },
            confusion=matrix.tolist(),
            reliability={
                level: [
                    (predicted, observed)
                    for predicted, observed, _ in _bins(probabilities[:, k], one_hot[:, k])
                ]
                for k, level in enumerate(levels)
            },
            recall_curve=[
                (n / 100, float(np.interp(n * len(y) / 100, places, top_recall)))
                for n in range(101)
            ],
            timelines=over_timelines,
        )


def confusion(y: Rows, called: Rows, classes: int, weights: Matrix = None) -> Matrix:
    """Count the rows of each true level that were called each level."""
    return np.bincount(y * classes + called, weights, classes**2).reshape(classes, classes)


def macro_f1(y: Rows, called: Rows, weights: Matrix = None) -> float:
    """Average F1 over the levels that have examples."""
    return _macro(confusion(y, called, max(y.max(), called.max()) + 1, weights))


def resampled(y: Rows, calls: Sequence[Rows], groups: Rows) -> Matrix:
    """Compute each model's macro-F1 on the same bootstrap samples of whole groups."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    count = group_of_row.max() + 1
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(_BOOTSTRAP_SAMPLES):
        times_drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        weights = times_drawn[group_of_row]
        scores.append([macro_f1(y, called, weights) for called in calls])
    return np.array(scores)


def _macro(matrix: Matrix, lowest: int = 0) -> float:
    """Average F1 over the levels that have examples, so that all models and floors share them.

    A call of any other level still costs the true level its recall.
    """
    occurs = (matrix.sum(axis=1) > 0)[lowest:]
    return float(_f1(matrix)[lowest:][occurs].sum() / max(occurs.sum(), 1))


def _f1(matrix: Matrix) -> Matrix:
    return _ratio(2 * np.diag(matrix), matrix.sum(axis=0) + matrix.sum(axis=1))


def _ratio(part: Matrix, whole: Matrix) -> Matrix:
    return part / np.where(whole > 0, whole, 1)


def _flagged(truth: Matrix, called: Matrix, chance: Matrix) -> Flagged:
    from sklearn.metrics import roc_auc_score

    (calm, false_alarms), (missed, hits) = confusion(truth.astype(int), called.astype(int), 2)
    return Flagged(
        f1=float(_ratio(2 * hits, 2 * hits + missed + false_alarms)),
        f2=float(_ratio(5 * hits, 5 * hits + 4 * missed + false_alarms)),
        accuracy=float((calm + hits) / len(truth)),
        true_positive_rate=float(_ratio(hits, hits + missed)),
        false_positive_rate=float(_ratio(false_alarms, false_alarms + calm)),
        auc=float(roc_auc_score(truth, chance)) if 0 < truth.sum() < len(truth) else None,
    )


def _recall_along_queue(is_top: Matrix, risks: Matrix) -> tuple[Matrix, Matrix]:
    """Give places in the queue, and the recall by each. Equal risks share their finds."""
    _, place, sizes = np.unique(-risks, return_inverse=True, return_counts=True)
    finds = np.bincount(place, is_top).cumsum()
    return np.r_[0, sizes.cumsum()], np.r_[0, _ratio(finds, finds[-1])]


def _calibration_error(probabilities: Matrix, y: Rows) -> float:
    """Measure the gap between the likeliest level's probability and how often it is right."""
    bins = _bins(probabilities.max(axis=1), probabilities.argmax(axis=1) == y)
    return sum(abs(predicted - observed) * size for predicted, observed, size in bins) / len(y)


def _bins(predicted: Matrix, observed: Matrix) -> list[tuple[float, float, int]]:
    """Give the mean probability, the true share and the size of each bin that has rows."""
    bin_of_row = (predicted * _BINS).astype(int).clip(0, _BINS - 1)
    masks = (bin_of_row == number for number in np.unique(bin_of_row))
    return [
        (float(predicted[mask].mean()), float(observed[mask].mean()), int(mask.sum()))
        for mask in masks
    ]
