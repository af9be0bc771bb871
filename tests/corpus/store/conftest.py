import pytest

from harken.corpus.store.store import Store
from harken.featurize.encoder.description import read_description
from tests.corpus.store.nights import Nights, with_features


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The path of an empty store, into which `score` puts a text's length as its features."""

    def encoded(posts, *_):
        return map(with_features, posts.batches())

    monkeypatch.setattr("harken.jobs.scoring.intake.encoded", encoded)
    affect, adapter = read_description("default")
    adapters = {affect.embedding.adapter: adapter}
    return Store.create(str(tmp_path / "store"), affect.model_dump_json(), adapters).name
