"""What training keeps in a store, and what it leaves out. A text's length is its features."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from harken.corpus.errors import JobError, UsageError
from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import FEATURES, in_memory
from harken.corpus.store.store import Store
from harken.jobs.forget import forget
from harken.jobs.runtime.session import Session
from harken.jobs.score import score
from harken.jobs.status import status
from harken.jobs.training.feature_cache import cache_for, with_features
from harken.jobs.training.labelled import read_dataset
from harken.jobs.training.options import LabelOptions
from tests.labelled import forum, saved


def read(store, posts):
    inputs = [saved(Path(store).parent, posts, "labelled.jsonl")]
    return read_dataset(
        inputs, unit="post", reading=ReadOptions(), options=LabelOptions(store=store)
    )


def encoded(dataset):
    with Session() as session:
        cache = cache_for(dataset, session)
        posts, dataset.account.encoded = with_features(dataset.examples.posts, cache, session)
    return replace(dataset, examples=replace(dataset.examples, posts=posts))


def test_training_posts_never_enter_the_store_and_bar_no_real_post(store, tmp_path):
    posts = forum(9)
    first = encoded(read(store, posts))
    assert (first.account.encoded, status(store).posts) == (9, 0)

    real = [{"id": posts[0]["id"], "author": "another", "text": "A real post"}]
    assert score([saved(tmp_path, real)], store, models=["none"]).scored == 1
    copies = [post | {"id": f"copy{post['id']}"} for post in posts[:3]]
    again = encoded(read(store, [*posts, *copies, real[0] | {"id": "x", "label": "red"}]))
    lengths = [windows[0]["end"] for windows in again.examples.last("windows")]
    assert (again.account.encoded, lengths) == (0, list(map(len, again.examples.texts())))


def test_forget_clears_the_cache_and_training_then_leaves_the_author_out(store):
    posts = forum(9)
    encoded(read(store, posts))
    with pytest.raises(UsageError, match="no post by that author"):
        forget(store, authors=["nobody"])
    assert forget(store, authors=["Writer0-1"]).erased == 0
    assert not list(Path(store, "features").glob("*.parquet"))

    again = encoded(read(store, posts))
    assert (again.account.encoded, again.account.skips) == (6, {"forgotten": 3})
    assert "writer0-1" not in again.examples.last("author")


def test_an_author_who_is_forgotten_during_training_is_not_cached(store, tmp_path):
    posts = forum(9)
    score([saved(tmp_path, [posts[0] | {"id": "x"}])], store, models=["none"])
    labelled = read(store, posts)
    forget(store, authors=[posts[0]["author"]])
    with pytest.raises(JobError, match="Run the job again"):
        encoded(labelled)
    assert not Store.open(store).has_feature_cache


def test_posts_in_memory_have_no_limit_of_2_gib_to_a_column():
    part = pa.table({"text": ["a"], "embeddings": pa.array([b"ab"], FEATURES[2].type)})
    whole = in_memory([part, part])
    assert whole.schema.types == [pa.large_string(), pa.large_binary()]
    assert whole["embeddings"].num_chunks == 1
