"""Models that read more than one post give a DataFrame the numbers that they give a store."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import harken
from harken.jobs.runtime.resources import Placement
from harken.jobs.score import score
from tests import labelled
from tests.helpers import write

pytestmark = pytest.mark.filterwarnings("ignore::harken.HarkenWarning")
WITH_REPLIES = """
replies = "split"
[features.affect]
block = "affect"
[features.ngrams]
block = "ngrams"
[features.metadata]
block = "metadata"
[estimator]
kind = "logistic"
"""


def shuffled(records):
    return pd.DataFrame(records).sample(frac=1, random_state=0)


def from_a_store(posts, model, folder):
    model.save(folder / "model")
    here = Placement(in_process=True)
    score([posts], str(folder / "store"), models=[str(folder / "model")], placement=here)
    return harken.export(folder / "store", unit="author" if model.unit == "author" else "post")


def assert_same_as_in_a_store(posts, model, folder):
    rows = model.predict(posts)
    assert rows.index.equals(posts.index)
    stored = from_a_store(posts, model, folder).set_index("id").loc[posts["id"], list(rows)]
    assert_frame_equal(rows, stored.set_axis(posts.index), atol=1e-4)


@pytest.fixture(scope="module")
def author_model():
    posts = shuffled(labelled.authors())
    return harken.train(posts, recipe="author-counts", folds=3)


def test_each_row_gets_its_author_s_prediction(author_model, tmp_path):
    posts = shuffled(labelled.authors(seed=5))
    rows = author_model.predict(posts)
    assert (rows.groupby(posts["author"])["risk"].nunique() == 1).all()
    stored = from_a_store(posts, author_model, tmp_path)
    risks = rows.groupby(posts["author"])["risk"].first()
    assert sorted(risks) == pytest.approx(sorted(stored["risk"]), abs=1e-5)


def test_repeated_ids_and_repeated_rows_cost_no_row_its_prediction(author_model):
    posts = shuffled(labelled.authors(seed=5))
    rows = author_model.predict(posts)
    assert_frame_equal(author_model.predict(posts.assign(id=1)), rows, atol=1e-4)
    twice = author_model.predict(pd.concat([posts, posts[:3]]))
    assert_frame_equal(twice, pd.concat([rows, rows[:3]]), atol=1e-4)


def test_a_row_without_an_author_is_missing_with_a_warning(author_model):
    posts = pd.DataFrame({"text": ["we baked bread", "I cry", None], "user": ["a", None, "a"]})
    with pytest.warns(harken.HarkenWarning, match="1 of the rows: they have no author"):
        rows = author_model.predict(posts)
    assert list(rows["risk"].isna()) == [False, True, True]
    assert author_model.predict([]).empty
    with pytest.raises(harken.UsageError, match="reads authors, so it needs a DataFrame"):
        author_model.predict(posts["text"])


def test_a_model_of_timelines_reads_posts_in_the_order_of_their_times(tmp_path):
    model = harken.train(shuffled(labelled.timelines()), recipe="moments-xgb", folds=3)
    assert_same_as_in_a_store(shuffled(labelled.timelines(6, seed=1)), model, tmp_path)


def test_a_model_of_replies_finds_them_in_the_frame(tmp_path):
    posts = pd.DataFrame(labelled.forum()).assign(votes=range(90))
    replies = pd.DataFrame({"id": "re" + posts["id"], "parent": posts["id"]})
    replies["text"] = posts["label"].map({"green": "Lovely", "amber": "Hugs", "red": "Call me"})
    forum = pd.concat([posts, replies]).sample(frac=1, random_state=0)
    model = harken.train(forum, recipe=write(tmp_path / "r.toml", WITH_REPLIES), folds=3)
    assert_same_as_in_a_store(forum, model, tmp_path)
    with pytest.raises(harken.UsageError, match="reads replies, so it needs a DataFrame"):
        model.predict(["a text"])
