"""Join several models' probabilities into one."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from harken.featurize.examples import Rows
from harken.featurize.part import Matrix


def vote(
    logs: Sequence[Matrix], weights: Sequence[float] | None = None, power: float = 1
) -> Matrix:
    """Join log-probabilities as the normalised logarithm of sum(weight * p^power).

    A power of 0 gives the geometric mean.
    """
    shares = np.array(weights or [1.0] * len(logs))[:, None, None]
    if power == 0:
        return log_softmax((np.array(logs) * shares).sum(axis=0) / shares.sum(), axis=1)
    return log_softmax(logsumexp(np.array(logs) * power, axis=0, b=shares), axis=1)


def best_weights(logs: Matrix, y: Rows, stated: Sequence[float], power: float) -> list[float]:
    """Find the members' weights that give the least log loss after calibration.

    The axes of `logs` are rows, members and levels. With few rows, the weights stay near the
    `stated` ones.
    """
    members = list(logs.swapaxes(0, 1))
    rows = np.arange(len(y))

    def loss(values: Matrix) -> float:
        shifts, [slope], biases = np.split(values, [len(members), len(members) + 1])
        joined = vote(members, list(stated * np.exp(shifts)), power) / max(power, 1)
        fitted = log_softmax(joined * slope + biases, axis=1)
        penalty = (shifts @ shifts + biases @ biases) / 2
        return float(-fitted[rows, y].sum() + penalty) / len(y)

    start = np.r_[np.zeros(len(members)), 1, np.zeros(logs.shape[2])]
    bounds = [(-5, 5)] * len(members) + [(1e-3, None)] + [(None, None)] * logs.shape[2]
    best = stated * np.exp(minimize(loss, start, bounds=bounds).x[: len(members)])
    return [float(f"{weight:.3g}") for weight in best / best.max()]
