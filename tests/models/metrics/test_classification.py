"""The metrics of calls and probabilities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from harken.models.calibration import risk
from harken.models.metrics.classification import Metrics
from tests.models.test_calibration import world

LEVELS = ["green", "amber", "red"]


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
