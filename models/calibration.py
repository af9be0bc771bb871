"""Calibrate an estimator's raw output, and call a level from the probabilities."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix

# Macro-F1 is a staircase whose highest step is mostly luck. Calls this soft give it a slope.
_SOFTNESS = 0.15
# Half of each row's truth is its label and half its calibrated probabilities, which are steadier.
_TRUST_IN_LABELS = 0.5


@dataclass(frozen=True)
class Calibrator:
    """A calibrator turns raw log-probabilities into probabilities, and those into levels."""

    slopes: list[float]
    """One is for the log-odds, and one for their arcsinh, which tames naive Bayes."""
    biases: list[float]
    offsets: list[float]
    """These are added to the log-probabilities before the highest is called."""
    top_from: float | None = None
    """From this probability up, the top level is called in any case."""

    @classmethod
    def fit(cls, logs: Matrix, y: Rows, min_recall: float | None = None) -> Self:
        """Fit a calibrator to predictions for rows that the estimator did not learn from."""
        slopes, biases = _fit_slopes_and_biases(logs, y)
        probabilities = cls(slopes, biases, offsets=[]).probabilities(logs)
        top_from = None if min_recall is None else _top_threshold(probabilities, y, min_recall)
        return cls(slopes, biases, _fit_offsets(probabilities, y), top_from)

    def probabilities(self, logs: Matrix) -> Matrix:
        """Calibrate the log-probabilities of an estimator."""
        return softmax(_log_odds_features(logs) @ self.slopes + self.biases, axis=1)

    def call(self, probabilities: Matrix) -> Rows:
        """Choose each row's level from its calibrated probabilities."""
        called: Rows = (probabilities * np.exp(self.offsets)).argmax(axis=1)
        if self.top_from is not None:
            called[probabilities[:, -1] >= self.top_from] = len(self.offsets) - 1
        return called


def risk(probabilities: Matrix) -> Matrix:
    """Compute each row's expected level, from 0 to 1."""
    return (probabilities @ np.linspace(0, 1, probabilities.shape[1])).clip(0, 1)


def _log_odds_features(logs: Matrix) -> Matrix:
    centred = logs - logs.mean(axis=1, keepdims=True)
    return np.stack([centred, np.arcsinh(centred)], axis=2)


def _fit_slopes_and_biases(logs: Matrix, y: Rows) -> tuple[list[float], list[float]]:
    classes = logs.shape[1]
    spread = _log_odds_features(logs).std(axis=(0, 1)) + 1e-9
    features = _log_odds_features(logs) / spread
    # As in Platt's method, a few rows that are all right do not make the model certain.
    doubt = (1 / (np.bincount(y, minlength=classes) + 2))[y, None]
    targets = np.where(np.eye(classes)[y], 1 - doubt, doubt / (classes - 1))

    def loss(values: Matrix) -> tuple[float, Matrix]:
        fitted = log_softmax(features @ values[:2] + values[2:], axis=1)
        errors = (np.exp(fitted) - targets) / len(y)
        gradient = np.r_[np.einsum("rc,rcs->s", errors, features), errors.sum(axis=0)]
        return -(targets * fitted).sum() / len(y), gradient

    # A slope above zero keeps the queue in the estimator's order, however weak that is.
    bounds = [(1e-3, None), (0, None), *[(None, None)] * classes]
    best = minimize(loss, np.r_[0.5, 0.5, np.zeros(classes)], jac=True, bounds=bounds).x
    return (best[:2] / spread).tolist(), best[2:].tolist()


def _fit_offsets(probabilities: Matrix, y: Rows) -> list[float]:
    """Find the offsets that maximise a smooth macro-F1."""
    labels = np.eye(probabilities.shape[1])[y]
    logs = np.log(probabilities + 1e-12)
    targets = _TRUST_IN_LABELS * labels + (1 - _TRUST_IN_LABELS) * probabilities

    def loss(offsets: Matrix) -> tuple[float, Matrix]:
        calls = softmax((logs + offsets) / _SOFTNESS, axis=1)
        hits = (calls * targets).sum(axis=0)
        sizes = calls.sum(axis=0) + targets.sum(axis=0)
        gains = targets / sizes - hits / sizes**2
        gradient = (calls * (gains - (calls * gains).sum(axis=1, keepdims=True))).sum(axis=0)
        return -(hits / sizes).sum(), -gradient / _SOFTNESS

    start = -0.5 * np.log(targets.mean(axis=0))
    best = minimize(loss, start, jac=True, bounds=[(offset - 5, offset + 5) for offset in start]).x
    return [float(offset) for offset in best - best[0]]


def _top_threshold(probabilities: Matrix, y: Rows, min_recall: float) -> float:
    """Find the probability that a new top-level example reaches with a chance of `min_recall`.

    The chance holds only if there are enough top-level rows to tell.
    """
    top_probabilities = np.sort(probabilities[y == probabilities.shape[1] - 1, -1])
    if not len(top_probabilities):
        return 0.0
    may_miss = math.floor((len(top_probabilities) + 1) * (1 - min_recall) + 1e-9) - 1
    return float(top_probabilities[np.clip(may_miss, 0, len(top_probabilities) - 1)])
