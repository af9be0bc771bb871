"""Calibration, the decision rule, resampling and the figures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

from harken.models.calibration import Calibrator, risk
from harken.models.estimators.resampling import condensed, smote
from harken.models.metrics.classification import Metrics, macro_f1
from harken.models.voting import vote

LEVELS = ["green", "amber", "red"]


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


@given(st.integers(0, 1000), st.integers(3, 40))
def test_the_figures_agree_with_scikit_learn(seed, rows):
    truth, y = world(seed, rows)
    called = np.random.default_rng(seed).integers(3, size=rows)
    figures = Metrics.of(LEVELS, y, called, truth, np.arange(rows) // 2)
    quiet = {"zero_division": 0}
    assert figures.macro_f1 == pytest.approx(
        metrics.f1_score(y, called, labels=np.unique(y), average="macro", **quiet)
    )
    assert figures.weighted_f1 == pytest.approx(metrics.f1_score(y, called, average="weighted"))
    assert figures.flagged.f2 == pytest.approx(
        metrics.fbeta_score(y > 0, called > 0, beta=2, **quiet)
    )
    expected = metrics.precision_recall_fscore_support(y, called, labels=[0, 1, 2], **quiet)
    ours = [list(vars(each).values()) for each in figures.per_class.values()]
    np.testing.assert_allclose(np.transpose(ours), expected)


def test_macro_f1_and_its_floors_leave_out_a_level_that_has_no_examples():
    y = np.repeat([0, 2], 50)
    called = np.r_[1, y[1:]]
    figures = Metrics.of(LEVELS, y, called, np.eye(3)[called], np.arange(100))
    assert figures.macro_f1 == pytest.approx((98 / 99 + 1) / 2)
    assert figures.macro_f1_interval[0] > 0.95 and figures.macro_f1_above_lowest == 1
    assert figures.floors == pytest.approx({"random": 1 / 2, "commonest": 1 / 3})


def test_the_queue_and_the_interval():
    y = np.r_[[2] * 10, [0] * 90]
    sure, flat = np.eye(3)[y], np.full((100, 3), 1 / 3)
    assert Metrics.of(LEVELS, y, y, sure, np.arange(100)).top_found == pytest.approx(
        {"1%": 0.1, "5%": 0.5, "10%": 1.0}
    )
    # Equal risks must not be ranked by the order of the file.
    assert Metrics.of(LEVELS, y, y, flat, np.arange(100)).top_found["10%"] == pytest.approx(0.1)
    assert risk(np.eye(3)).tolist() == [0, 0.5, 1]
    truth, y = (each.repeat(10, axis=0) for each in world(0, 50))
    widths = [
        np.ptp(Metrics.of(LEVELS, y, truth.argmax(1), truth, groups).macro_f1_interval)
        for groups in (np.arange(500), np.arange(500) // 10)
    ]
    assert widths[1] > 2 * widths[0]


def test_votes():
    logs = [np.log([[0.9, 0.1]]), np.log([[0.4, 0.6]])]
    assert np.exp(vote(logs))[0, 0] == pytest.approx(0.65)
    assert np.exp(vote(logs, [1, 2], 2))[0, 0] == pytest.approx(1.13 / (1.13 + 0.73))
    assert np.exp(vote(logs, power=0))[0, 0] == pytest.approx(0.6 / (0.6 + 0.06**0.5))


def test_resampling_evens_out_and_keeps_what_neighbours_need():
    truth, y = world(0, 900)
    x, longer, weights = smote(truth, y, np.where(y == 2, 0.5, 1), 0)
    assert set(np.bincount(longer)) == {np.bincount(y).max()}
    assert set(weights[longer == 2]) == {0.5}
    kept = condensed(x, longer, 0)
    assert len(kept) < 0.7 * len(x)
    assert KNeighborsClassifier(1).fit(x[kept], longer[kept]).score(x, longer) == 1
