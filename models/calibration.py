"""From an estimator's raw output to calibrated probabilities, and from those to a level."""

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
    """It must be fitted on predictions for rows that the estimator did not learn from."""

    slopes: list[float]
    """For the log-odds and for their inverse hyperbolic sine, which tames naive Bayes."""
    biases: list[float]
    offsets: list[float]
    """Added to the log-probabilities before the highest is called."""
    top_from: float | None = None
    """A probability from which the top level is called in any case."""

    @classmethod
    def fit(cls, logs: Matrix, y: Rows, min_recall: float | None = None) -> Self:
        slopes, biases = _calibration(logs, y)
        probabilities = cls(slopes, biases, []).probabilities(logs)
        top_from = None if min_recall is None else _threshold(probabilities, y, min_recall)
        return cls(slopes, biases, _offsets(probabilities, y), top_from)

    def probabilities(self, logs: Matrix) -> Matrix:
        return softmax(_shapes(logs) @ self.slopes + self.biases, axis=1)

    def call(self, probabilities: Matrix) -> Rows:
        called: Rows = (probabilities * np.exp(self.offsets)).argmax(axis=1)
        if self.top_from is not None:
            called[probabilities[:, -1] >= self.top_from] = len(self.offsets) - 1
        return called


def risk(probabilities: Matrix) -> Matrix:
    """The expected level, from 0 to 1."""
    return (probabilities @ np.linspace(0, 1, probabilities.shape[1])).clip(0, 1)


def _shapes(logs: Matrix) -> Matrix:
    centred = logs - logs.mean(axis=1, keepdims=True)
    return np.stack([centred, np.arcsinh(centred)], axis=2)


def _calibration(logs: Matrix, y: Rows) -> tuple[list[float], list[float]]:
    classes = logs.shape[1]
    spread = _shapes(logs).std(axis=(0, 1)) + 1e-9
    shapes = _shapes(logs) / spread
    # As in Platt's method, a few rows that are all right do not make the model certain.
    doubt = (1 / (np.bincount(y, minlength=classes) + 2))[y, None]
    truth = np.where(np.eye(classes)[y], 1 - doubt, doubt / (classes - 1))

    def loss(values: Matrix) -> tuple[float, Matrix]:
        fitted = log_softmax(shapes @ values[:2] + values[2:], axis=1)
        errors = (np.exp(fitted) - truth) / len(y)
        slope = np.r_[np.einsum("rc,rcs->s", errors, shapes), errors.sum(axis=0)]
        return -(truth * fitted).sum() / len(y), slope

    # A slope above zero keeps the queue in the estimator's order, however weak that is.
    bounds = [(1e-3, None), (0, None), *[(None, None)] * classes]
    best = minimize(loss, np.r_[0.5, 0.5, np.zeros(classes)], jac=True, bounds=bounds).x
    return (best[:2] / spread).tolist(), best[2:].tolist()


def _offsets(probabilities: Matrix, y: Rows) -> list[float]:
    """Those that maximise a smooth macro-F1."""
    labels, logs = np.eye(probabilities.shape[1])[y], np.log(probabilities + 1e-12)
    truth = _TRUST_IN_LABELS * labels + (1 - _TRUST_IN_LABELS) * probabilities

    def loss(offsets: Matrix) -> tuple[float, Matrix]:
        calls = softmax((logs + offsets) / _SOFTNESS, axis=1)
        hits, sizes = (calls * truth).sum(axis=0), calls.sum(axis=0) + truth.sum(axis=0)
        gains = truth / sizes - hits / sizes**2
        slope = (calls * (gains - (calls * gains).sum(axis=1, keepdims=True))).sum(axis=0)
        return -(hits / sizes).sum(), -slope / _SOFTNESS

    start = -0.5 * np.log(truth.mean(axis=0))
    best = minimize(loss, start, jac=True, bounds=[(s - 5, s + 5) for s in start]).x
    return [float(offset) for offset in best - best[0]]


def _threshold(probabilities: Matrix, y: Rows, min_recall: float) -> float:
    """A new top-level post passes it with at least that chance, if there are enough to tell."""
    found = np.sort(probabilities[y == probabilities.shape[1] - 1, -1])
    may_miss = math.floor((len(found) + 1) * (1 - min_recall) + 1e-9) - 1
    return float(found[np.clip(may_miss, 0, len(found) - 1)]) if len(found) else 0.0
