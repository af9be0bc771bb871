import gc
import os

import pytest
from hypothesis import settings

from harken.jobs.runtime.session import Session
from tests import checkpoints
from tests.helpers import cores_are_free, until
from tests.released import copy_released

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")
os.environ.pop("RAY_ADDRESS", None)
os.environ.update(TRANSFORMERS_VERBOSITY="error", HF_HUB_DISABLE_PROGRESS_BARS="1")


@pytest.fixture(scope="session")
def ray():
    """One real Ray for all tests that run a job in this process, as its executor."""
    with Session() as session:
        yield session.ray()


@pytest.fixture(autouse=True)
def no_core_is_kept(request):
    """A later job would wait for it. The collector is off, or it would hide that on most runs."""
    if "ray" not in request.fixturenames:
        yield
        return
    gc.disable()
    try:
        yield
        until(cores_are_free)
    finally:
        gc.enable()
        gc.collect()


@pytest.fixture(scope="session")
def model():
    """The shipped affect model on the real encoder, in fp32."""
    from harken.featurize.encoder.affect import AffectModel
    from harken.featurize.encoder.description import read_description

    description, adapter = read_description("default")
    return AffectModel.load(description.resolved(), adapter)


@pytest.fixture
def released(tmp_path):
    """A copy of the store, models and labels file that Harken 0.1.0 made."""
    return copy_released(tmp_path / "released")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hub cache that is never refreshed from the network."""
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return checkpoints.Hub(tmp_path / "hub")
