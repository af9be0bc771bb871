import os

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import harken
from tests import labelled
from tests.helpers import harken as command
from tests.helpers import write

pytestmark = pytest.mark.filterwarnings("ignore::harken.HarkenWarning")


@pytest.fixture
def posts():
    return pd.DataFrame(labelled.forum())


@pytest.fixture(scope="module")
def trained():
    return harken.train(pd.DataFrame(labelled.forum()), recipe="tfidf", folds=3)


def test_a_frame_gives_the_model_that_the_command_makes_of_the_same_file(trained, posts, tmp_path):
    posts.to_csv(tmp_path / "posts.csv", index=False)
    options = ["--recipe", "tfidf", "--folds", 3, "--out", tmp_path / "command"]
    assert command("train", tmp_path / "posts.csv", *options).returncode == 0
    trained.save(tmp_path / "api")
    for name in ("model.json", "weights.safetensors"):
        assert (tmp_path / "api" / name).read_bytes() == (tmp_path / "command" / name).read_bytes()


def test_a_saved_model_loads_and_predicts_the_same(trained, posts, tmp_path):
    trained.save(tmp_path / "m")
    loaded = harken.load(tmp_path / "m")
    assert loaded.levels == ["green", "amber", "red"]
    assert loaded.metrics.macro_f1 == trained.metrics.macro_f1 > 0.9
    assert repr(loaded).startswith("<harken.Model tfidf: green < amber < red, macro-F1")
    assert_frame_equal(loaded.predict(posts), trained.predict(posts))
    assert_frame_equal(harken.predict(posts, tmp_path / "m"), trained.predict(posts))


def test_a_saved_model_is_private_under_an_open_umask(trained, tmp_path):
    earlier = os.umask(0o022)
    try:
        trained.save(tmp_path / "new/m")
    finally:
        assert os.umask(earlier) == 0o022
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_save_refuses_a_folder_of_other_files(trained, tmp_path):
    notes = write(tmp_path / "README.md", "My notes")
    with pytest.raises(harken.UsageError, match="Give `path` a new"):
        trained.save(tmp_path)
    assert notes.read_text() == "My notes"


def test_numbers_with_gaps_are_labels(posts):
    posts["label"] = posts["label"].map({"green": 0, "amber": 1, "red": 2}).mask(posts.index < 6)
    levels = np.sort(posts["label"].dropna().unique())
    model = harken.train(posts, recipe="tfidf", levels=levels, folds=3)
    assert (model.levels, model.metrics.examples) == (["0", "1", "2"], len(posts) - 6)


def test_labels_and_folds_may_be_frames_and_columns(posts):
    read = harken.read(posts.drop(columns="label"), source="forum")
    labels = posts[["id", "label"]].assign(source="forum", part=posts.index // 30)
    settings = {"estimator.c": np.float32(0.5)}
    model = harken.train(read, labels=labels, folds="part", recipe="tfidf", settings=settings)
    assert model.metrics.examples == len(posts)


def test_notes_and_rejected_rows_are_warnings(posts):
    posts["date"] = ["soon"] + [None] * (len(posts) - 1)
    with pytest.warns(harken.HarkenWarning) as warned:
        harken.train(posts[:45], recipe="tfidf", folds=3)
    messages = [str(warning.message) for warning in warned]
    assert any("DataFrame:0: date is not a time" in message for message in messages)
    assert any("14" in message and "green" in message for message in messages)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"label": "mood"}}, r"levels=\[LOW, MIDDLE, HIGH\]"),
        ({"columns": {"label": None}}, "pass labels=FILE"),
        ({"levels": ["green", "red"]}, "not among `levels`"),
        ({"folds": 1}, "`folds` takes a number from 2"),
        ({"seed": -1}, "`seed` takes a whole number from 0"),
        ({"group_by": "room"}, "`group_by` names the column room"),
    ],
)
def test_errors_name_arguments(posts, options, message):
    with pytest.raises(harken.UsageError, match=message):
        harken.train(posts.assign(mood=posts.label.str[0]), recipe="tfidf", **options)


def test_a_misspelled_keyword_is_a_type_error(posts):
    with pytest.raises(TypeError, match="'level'"):
        harken.train(posts, level=["green", "red"])
