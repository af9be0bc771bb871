"""The change score, on made-up affect scores."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from harken.featurize.change import MARKED, RISEN, change, mood_drop, risk_rise
from harken.featurize.examples import Examples


def authors(*sizes):
    units = np.repeat(np.arange(len(sizes)), sizes).astype(str)
    return Examples.of(pa.table({"unit": units}), "author")


def scores(count, shift=0.0, seed=0):
    return expit(np.random.default_rng(seed).normal(-3, 1, (count, 35)) + shift).astype("f4")


def test_it_peaks_where_a_shift_begins_and_says_which_way():
    usual, low = scores(20), scores(6, shift=2.5, seed=1)
    found = change(authors(26), np.vstack([usual, low]))
    assert np.isnan(found[:3]).all() and np.nanargmax(found) == 20
    assert found[20] > MARKED > found[3:16].max()
    down, up, steady = mood_drop(authors(26, 26, 20), np.vstack([usual, low, low, usual, usual]))
    assert down > RISEN > max(up, steady)


@given(st.lists(st.integers(1, 50), min_size=2, max_size=5))
def test_an_author_is_compared_with_nobody_else(sizes):
    values, last = scores(sum(sizes)), sizes[-1]
    together, alone = (authors(*sizes), values), (authors(last), values[-last:])
    np.testing.assert_allclose(change(*together)[-last:], change(*alone), atol=1e-4)
    np.testing.assert_allclose(mood_drop(*together)[-1:], mood_drop(*alone), atol=1e-4)


def test_risk_that_was_always_high_or_is_not_known_has_not_risen():
    risks = [[0.0] * 9 + [0.9], [0.9] * 10, [np.nan] * 9 + [0.9], [0.0] * 9 + [0.2], [0.9]]
    found = risk_rise(authors(*map(len, risks)), np.concatenate(risks))
    assert (found >= RISEN).tolist() == [True, False, False, False, False]
