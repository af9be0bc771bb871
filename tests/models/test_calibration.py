"""Calibration and the decision rule."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from harken.models.calibration import Calibrator
from harken.models.metrics.classification import macro_f1


def world(seed, rows=4000):
    """True probabilities, and labels drawn from them. The top level is rare."""
    rng = np.random.default_rng(seed)
    truth = softmax(rng.normal(size=(rows, 3)) * 1.2 + [2, 0.5, -1], axis=1)
    return truth, (rng.random((rows, 1)) > truth.cumsum(axis=1)).sum(axis=1)


@pytest.mark.parametrize("exaggeration", [0.2, 1, 300])
def test_calibration_recovers_the_truth_and_the_rule_beats_the_likeliest(exaggeration):
    def raw(truth):
        return log_softmax((np.log(truth) + np.array([0, 1, 2])) * exaggeration, axis=1)

    (truth, y), (new, new_y) = world(0), world(1)
    decision = Calibrator.fit(raw(truth), y)
    probabilities = decision.probabilities(raw(new))
    assert np.abs(probabilities - new).mean() < 0.015
    assert macro_f1(new_y, decision.call(probabilities)) > macro_f1(new_y, new.argmax(1)) + 0.02


@pytest.mark.parametrize("wanted", [0.7, 0.9, 1.0])
def test_min_recall_holds_on_new_rows(wanted):
    (truth, y), (new, new_y) = world(0), world(1, 20_000)
    decision = Calibrator.fit(np.log(truth), y, wanted)
    called = decision.call(decision.probabilities(np.log(new)))
    assert -0.03 < (called[new_y == 2] == 2).mean() - wanted < 0.08


def test_a_few_rows_that_are_all_right_give_no_certainty():
    y = np.arange(9) % 3
    logs = log_softmax(np.eye(3)[y] * 50, axis=1)
    decision = Calibrator.fit(logs, y)
    assert decision.probabilities(logs).max() < 0.9
    assert (decision.call(decision.probabilities(logs)) == y).all()
