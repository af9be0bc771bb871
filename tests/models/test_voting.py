"""Votes of several models."""

import numpy as np
import pytest

from harken.models.voting import vote


def test_votes():
    logs = [np.log([[0.9, 0.1]]), np.log([[0.4, 0.6]])]
    assert np.exp(vote(logs))[0, 0] == pytest.approx(0.65)
    assert np.exp(vote(logs, [1, 2], 2))[0, 0] == pytest.approx(1.13 / (1.13 + 0.73))
    assert np.exp(vote(logs, power=0))[0, 0] == pytest.approx(0.6 / (0.6 + 0.06**0.5))
