import pytest

from tests.store.nights import Nights


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)
