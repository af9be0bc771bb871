from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import harken
from tests.helpers import FORUM, json_lines, write

REDDIT = [
    {"id": "a1", "subreddit": "x", "title": "Tea &amp;amp; toast", "selftext": "", "score": 3},
    {"id": "a1", "subreddit": "x", "body": "Lovely", "link_id": "t3_a1", "parent_id": "t3_a1"},
]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype("category"),
        lambda frame: frame.astype(object),
        lambda frame: frame.set_index("id"),
        lambda frame: frame.set_index(["author", "id"]),
        lambda frame: frame.set_axis([0] * len(frame)),
        lambda frame: frame.assign(created_at=pd.to_datetime(frame.created_at).dt.as_unit("ns")),
        lambda frame: frame.assign(vector=list(np.ones((len(frame), 3))), comments=None),
        lambda frame: frame.join(pd.DataFrame({0: frame.id, 1.5: pd.NaT})),
    ],
)
def test_a_frame_reads_as_the_same_table_in_a_file(forum, change):
    assert_frame_equal(harken.read(change(forum)), harken.read(Path(FORUM)))


def test_what_was_read_reads_again_with_its_source_and_kind(tmp_path):
    posts = harken.read([write(tmp_path / "r.jsonl", json_lines(REDDIT)), FORUM])
    posts["following"] = pd.array([7] * len(posts), "Int64")
    assert list(posts.kind[:3]) == ["submission", "comment", "post"]
    assert list(posts.source[:3]) == ["reddit", "reddit", "table"]
    assert_frame_equal(harken.read(posts), posts)
    assert set(harken.read(posts, source="mine").source) == {"mine"}


def test_rejected_rows_are_told_by_position_and_without_their_text():
    frame = pd.DataFrame({"text": ["one", "a secret", "[deleted]"], "date": [None, "soon", None]})
    with pytest.warns(harken.HarkenWarning, match="DataFrame:1: date is not a time") as warned:
        posts = harken.read(frame)
    assert "secret" not in str(warned[0].message)
    assert warned[0].filename == __file__
    assert list(posts.text) == ["one"]
    assert posts.attrs == {"skipped": {"no text": 1}, "rejected": 1}


def test_reading_options_are_keywords(forum):
    posts = harken.read(
        forum.rename(columns={"text": 7}),
        columns={"text": 7, "title": None},
        community="introductions",
        until=date(2026, 3, 2),
    )
    assert list(posts.id) == ["101", "102", "103"]
    assert posts.title.isna().all()
    assert harken.read(FORUM, since="2030-01-01").attrs["skipped"]["before `since`"] == 32


def test_an_empty_frame_gives_the_same_columns():
    empty = harken.read(pd.DataFrame({"text": []}))
    assert_frame_equal(empty, harken.read(FORUM)[:0])


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (pd.DataFrame({"words": ["a"], "id": [1]}), {}, r'columns={"text": NAME}'),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), {}, "Rename one"),
        (pd.DataFrame({"text": ["a"], "date": ["03/04/2021"]}), {}, 'date_order="dmy"'),
        (FORUM, {"date_order": "ymd"}, "`date_order` takes"),
        (FORUM, {"sample": 2}, "`sample` is the share"),
        (pd.Series(["a text"]), {}, "Put texts in a DataFrame"),
        ([], {}, "is empty"),
        ("no --such INPUT.csv", {}, "no file at no --such INPUT.csv"),
    ],
)
def test_errors_name_arguments(inputs, options, message):
    with pytest.raises(harken.UsageError, match=message):
        harken.read(inputs, **options)
