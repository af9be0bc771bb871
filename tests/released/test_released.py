"""Today's code opens what Harken 0.1.0 wrote, and gives the same answers."""

import pandas as pd
import pytest
from deltalake import DeltaTable

from harken.corpus.reading.label_files import read_labels
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.format import FEATURE_CACHE
from harken.corpus.store.predictions import chosen_models
from harken.corpus.store.store import Store
from harken.jobs.check import check
from harken.jobs.export import export
from harken.jobs.score import score
from harken.jobs.scoring.affect_choice import recorded_description
from harken.models.saving.saved import SavedModel
from tests.labelled import saved
from tests.released import FINGERPRINTS

MODELS = ["bigru", "boosters", "moments", "tfidf"]


def assert_exports(folder, expected, level="post"):
    """The features are stored, so the CPU's precision changes no more than a last digit."""
    out = folder / "export.csv"
    export(str(folder / "store"), str(out), level=level)
    key = "id" if level == "post" else "author"
    wanted = pd.read_csv(folder / f"expected/{expected}.csv", dtype={key: str}).set_index(key)
    found = pd.read_csv(out, dtype={key: str}).set_index(key)
    pd.testing.assert_frame_equal(found.loc[wanted.index, wanted.columns], wanted, atol=1e-3)
    return set(found.index) - set(wanted.index)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_its_fingerprint(released, name):
    assert SavedModel.read(str(released / "models" / name)).fingerprint == FINGERPRINTS[name]


def test_the_store_keeps_its_models_and_labels(released):
    store = Store.open(str(released / "store"))
    assert recorded_description(store).fingerprint == FINGERPRINTS["affect"]
    in_use = {level: choice.model for level, choice in chosen_models(store).items()}
    names = {"post": "starter", "author": "bigru", "timeline": "moments"}
    assert in_use == {level: FINGERPRINTS[name] for level, name in names.items()}
    for fingerprint in in_use.values():
        assert (
            SavedModel.read(str(released / "store/models" / fingerprint)).fingerprint == fingerprint
        )
    assert not assert_exports(released, "posts")
    assert not assert_exports(released, "authors", "author")


def test_the_stores_models_give_the_same_labels_anew(released):
    DeltaTable(released / "store/predictions").delete()
    assert score([], str(released / "store")).predicted > 100
    assert_exports(released, "posts")
    assert_exports(released, "authors", "author")


@pytest.mark.parametrize("name", ["boosters", "tfidf"])
def test_a_saved_model_gives_the_same_labels(released, name):
    summary = score([], str(released / "store"), models=[str(released / "models" / name)])
    assert FINGERPRINTS[name] in summary.model_ids
    assert_exports(released, name)


def test_a_further_night_keeps_the_edit_the_erasure_and_the_labels(released):
    tonight = [
        {"id": "301", "author": "newcomer", "text": "I want to kill myself tonight."},
        {"id": "302", "author": "old_heron", "text": "I am back again."},
    ]
    inputs = [str(released / "nights/1.csv"), saved(released, tonight)]
    summary = score(inputs, str(released / "store"))
    assert summary.scored == 1
    assert set(summary.model_ids) == {FINGERPRINTS[n] for n in ("starter", "bigru", "moments")}
    assert len(assert_exports(released, "authors", "author")) == 1
    assert assert_exports(released, "posts") == {"301"}
    posts = pd.read_csv(released / "export.csv", dtype=str).set_index("id")
    assert posts.label["301"] == "red"


def test_the_downloaded_labels_are_read(released):
    rows = read_labels([str(released / "labels")], ReadOptions()).to_pylist()
    marks = {row["id"]: (row["label"], row["handled"]) for row in rows}
    assert not any(marks.pop("107", ()))  # Its label was undone.
    assert marks == {
        "113": ("red", "yes"),
        "128": ("green", None),
        "121": (None, "yes"),
        "122": ("red", None),
    }
    assert all(row["text_mark"] for row in rows)


def test_the_store_is_whole_and_gains_a_feature_cache(released):
    store = Store.open(str(released / "store"))
    assert store.dataset(FEATURE_CACHE).count_rows() == 0
    assert check(store.name).damaged == []
