"""Adding and dropping training rows."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from harken.models.estimators.resampling import condensed, smote
from tests.models.test_calibration import world


def test_resampling_evens_out_and_keeps_what_neighbours_need():
    truth, y = world(0, 900)
    x, longer, weights = smote(truth, y, np.where(y == 2, 0.5, 1), 0)
    assert set(np.bincount(longer)) == {np.bincount(y).max()}
    assert set(weights[longer == 2]) == {0.5}
    kept = condensed(x, longer, 0)
    assert len(kept) < 0.7 * len(x)
    assert KNeighborsClassifier(1).fit(x[kept], longer[kept]).score(x, longer) == 1
