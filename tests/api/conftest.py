import pandas as pd
import pytest

from tests.helpers import FORUM


@pytest.fixture
def forum():
    return pd.read_csv(FORUM)
