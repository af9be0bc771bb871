from datetime import UTC, datetime

import pytest

from harken.corpus.errors import UsageError
from tests.helpers import as_csv

COMMON = {"id": "abc", "author": "ann", "subreddit": "Garden", "created_utc": 1709251200}
SUBMISSION = COMMON | {"title": "Salt &amp; slugs", "selftext": "&gt;be me", "edited": False}
COMMENT = COMMON | {"body": "Try copper", "link_id": "t3_xyz", "parent_id": "t1_def", "score": -2}
MARCH = datetime(2024, 3, 1, tzinfo=UTC)


def test_a_comment_and_a_submission_with_one_id_are_two_posts(read):
    result = read([SUBMISSION | {"permalink": "/r/Garden/abc/", "num_comments": 3}, COMMENT])
    assert (result["source"], result["kind"]) == (["reddit"] * 2, ["submission", "comment"])
    assert (result["title"], result["text"]) == (["Salt & slugs", None], [">be me", "Try copper"])
    assert (result["thread"], result["parent"]) == (["abc", "xyz"], [None, "def"])
    assert (result["votes"], result["replies"]) == ([None, -2], [3, None])
    assert result["link"] == [
        "https://www.reddit.com/r/Garden/abc/",
        "https://www.reddit.com/comments/xyz/_/abc",
    ]


def test_times_change_type_from_row_to_row(read):
    pairs = (1709251200, False), (1709251200.0, 1709251200), ("1709251200", True)
    result = read([COMMENT | {"created_utc": created, "edited": edit} for created, edit in pairs])
    assert (result["created_at"], result["edited_at"]) == ([MARCH] * 3, [None, MARCH, None])


def test_quoted_words_are_not_the_repliers(read):
    bodies = ["&gt; I give up\n\nPlease hang on", "> only a quote", "&gt;!my own spoiler!&lt;"]
    result = read([COMMENT | {"body": body, "title": "The thread's"} for body in bodies])
    assert result["text"] == ["Please hang on", ">!my own spoiler!<"]
    assert (result["title"], result.skips) == ([None, None], {"no text": 1})


def test_far_into_a_dump_rows_read_as_they_do_at_its_start(read):
    odd = [SUBMISSION, COMMENT | {"id": 7, "edited": 1709251200}, COMMENT | {"body": "> a\r\nb"}]
    odd += [COMMENT | {"body": {"not": "text"}}, COMMENT | {"subreddit": "Elsewhere"}]
    early, late = (
        read([COMMENT] * before + odd, communities=("garden",)) for before in (0, 30_000)
    )
    assert [post | {"line": post["line"] - 30_000} for post in late.posts[-3:]] == early.posts
    assert (late.rejected_lines, late.skips) == ([30_004], {"in another community": 1})


def test_a_comment_joined_to_its_submission_is_scored_on_its_own_words(read):
    assert read(as_csv([SUBMISSION | COMMENT]))["text"] == ["Try copper"]
    with pytest.raises(UsageError, match="comment_body, selftext"):
        read(as_csv([SUBMISSION | {"comment_body": "Try copper"}]))
    assert read([SUBMISSION | {"selftext": ""}], columns={"text": "title"})["kind"] == [
        "submission"
    ]


def test_api_rows_saved_as_csv_read_like_the_dump(read):
    for record in (SUBMISSION, COMMENT):
        assert read(as_csv([record])).posts == [read([record]).posts[0] | {"line": 2}]
    assert read(as_csv([COMMENT | {"author": "None", "label": "Red"}])).posts[0].items() >= {
        ("author", None),
        ("label", "red"),
    }
