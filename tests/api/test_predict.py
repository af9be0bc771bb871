import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import harken
from harken.corpus.reading.options import POST_CHARACTERS
from harken.featurize.blocks.encoded import Embedding
from harken.featurize.examples import Examples
from harken.featurize.scores import NAMES
from tests.helpers import FORUM

TEXTS = ["We baked bread together.", "I cry most evenings and feel so alone."]


@pytest.mark.parametrize(
    "wrap",
    [tuple, iter, np.array, pd.Series, pd.Index, pd.Categorical, pa.array, pd.array],
)
def test_any_sequence_of_texts_gives_the_same_rows(wrap):
    assert_frame_equal(harken.predict(wrap(TEXTS)), harken.predict(TEXTS))


def test_one_text_and_no_text_give_the_same_columns():
    both = harken.predict(TEXTS)
    levels = harken.load("starter").levels
    assert list(both) == ["label", "risk", *(f"p_{level}" for level in levels), *NAMES]
    assert both.risk[0] < both.risk[1]
    assert_frame_equal(harken.predict(TEXTS[0]), both[:1], atol=1e-4)
    assert_frame_equal(harken.predict([]), both[:0])
    assert_frame_equal(harken.predict(pd.DataFrame()), both[:0], check_index_type=False)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([5, 5, 3, 2, 1, 0, 9, 5], name="id"),
        pd.MultiIndex.from_product([["b", "a"], range(4)], names=["author", "n"]),
    ],
)
def test_order_and_index_are_kept_and_a_missing_text_gives_a_missing_row(index):
    texts = [TEXTS[1], None, TEXTS[0], np.nan, pd.NA, " ", "[deleted]", TEXTS[1]]
    rows = harken.predict(pd.Series(texts, index, name="anything"))
    assert rows.index.equals(index)
    assert rows.iloc[[1, 3, 4, 5, 6]].isna().all(axis=None)
    expected = harken.predict(TEXTS).iloc[[1, 0, 1]]
    assert_frame_equal(rows.iloc[[0, 2, 7]].set_axis(expected.index), expected, atol=1e-4)


def test_order_is_kept_across_batches():
    texts = pd.Series([TEXTS[0], None, TEXTS[1]] * 3000)
    vectors = harken.embed(texts)
    np.testing.assert_allclose(vectors, np.tile(harken.embed(texts[:3]), (3000, 1)), atol=1e-3)


def test_a_detail_that_the_model_does_not_read_costs_no_row(recwarn):
    frame = pd.DataFrame(
        {
            "Words": TEXTS,
            "id": [1.2316e18] * 2,
            "date": ["soon", "03/04/2021"],
            "author": [["a"], None],
            "parent": [["a"], None],
            "comments": [[{"by": "x"}], None],
        }
    )
    assert_frame_equal(harken.predict(frame, columns={"text": "Words"}), harken.predict(TEXTS))
    assert not [warning for warning in recwarn if warning.category is harken.HarkenWarning]


def test_a_title_counts_unless_it_is_that_of_a_reddit_comment_s_thread():
    table = pd.DataFrame({"title": [TEXTS[1]], "body": [TEXTS[0]]})
    assert_frame_equal(harken.predict(table), harken.predict(f"{TEXTS[1]}\n\n{TEXTS[0]}"))
    comment = table.assign(id="c", link_id="t3_a")
    assert_frame_equal(harken.predict(comment), harken.predict(TEXTS[0]))


def test_a_frame_from_read_predicts_as_the_table_does(forum):
    rows = harken.predict(forum).dropna().reset_index(drop=True)
    assert_frame_equal(harken.predict(harken.read(FORUM)), rows)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["fine", "secret " * POST_CHARACTERS], "position 1 is longer than 200,000"),
        ([["secret", "words"]], "position 0 is a list"),
        (pd.DataFrame({"words": ["secret"], "id": [1]}), r'columns={"text": NAME}'),
        ({"text": ["secret"]}, "`texts` takes"),
        (np.array([["secret"]]), "`texts` takes"),
        (None, "`texts` takes"),
    ],
)
def test_what_is_no_text_is_refused_without_quoting_it(texts, message):
    with pytest.raises(harken.UsageError, match=message) as refusal:
        harken.predict(texts)
    assert "secret" not in str(refusal.value)


def test_embed_gives_the_vector_of_the_embedding_block(model):
    texts = [TEXTS[0], " ".join(TEXTS * 60)]
    expected = Embedding().extract(Examples.of(model(texts).to_arrow(), "post"))
    vectors = harken.embed([texts[0], None, texts[1]])
    assert vectors.dtype == np.float32
    assert np.isnan(vectors[1]).all()
    np.testing.assert_allclose(vectors[[0, 2]], expected, atol=5e-3)
    assert harken.embed([]).shape == (0, expected.shape[1])


def test_released_models_of_authors_and_timelines_give_the_numbers_of_their_store(released):
    posts = harken.read(released / "store").sample(frac=1, random_state=0).set_index("id")
    authors = harken.predict(posts, released / "models/bigru").groupby(posts["author"]).first()
    expected = pd.read_csv(released / "expected/authors.csv")
    assert sorted(authors["risk"]) == pytest.approx(sorted(expected["risk"]), abs=1e-3)

    moments = harken.predict(posts, released / "models/moments")["label"]
    expected = pd.read_csv(released / "expected/posts.csv", dtype=str).set_index("id")
    assert moments[expected.index].tolist() == expected["moment"].tolist()
