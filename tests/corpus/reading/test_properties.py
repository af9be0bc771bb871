"""No reader loses or changes a post."""

import gzip
import html
import io
import json
import tempfile
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harken.corpus.errors import UsageError
from tests import helpers
from tests.helpers import as_csv, json_lines, write

AWKWARD = ['"', '""', ",", ";", "|", "\n", "\\", "'", "&amp;", "<b>", "{", "]", " ", "text", "😢"]
LETTERS = st.characters(exclude_categories=["C", "Z"])
TEXTS = st.lists(st.sampled_from(AWKWARD) | LETTERS, max_size=12).map("".join).map(str.strip)
TIMES = st.integers(10**9, 2 * 10**9).map(lambda seconds: datetime.fromtimestamp(seconds, UTC))
POSTS = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.text("0123456789e", min_size=1, max_size=19),
            "created_at": TIMES.map(datetime.isoformat),
            "text": TEXTS.filter(bool),
        }
    ),
    min_size=1,
    max_size=6,
)


def escaped(post):
    return html.escape(post["text"], quote=False)


def parquet(posts):
    pq.write_table(pa.Table.from_pylist(posts), file := io.BytesIO())
    return file.getvalue()


def excel(posts):
    book = openpyxl.Workbook()
    names = ["id", "created_at", "text"]
    for row in (names, *([post[name] for name in names] for post in posts)):
        book.active.append(row)
    for row in book.active.rows:
        row[-1].data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


def cooked(post):
    return escaped(post).replace("\n", "<br>")


WRITERS = {
    "csv": as_csv,
    "tsv": lambda posts: as_csv(posts, delimiter="\t"),
    "utf-16 csv": lambda posts: as_csv(posts, delimiter=";").encode("utf-16"),
    "excel": excel,
    "parquet": parquet,
    "json": lambda posts: json.dumps(posts, indent=1, ensure_ascii=False),
    "gzipped json lines": lambda posts: gzip.compress(json_lines(posts).encode()),
    "reddit": lambda posts: json_lines(
        {"id": p["id"], "created_utc": p["created_at"], "title": "t", "selftext": escaped(p)}
        for p in posts
    ),
    "twitter v1": lambda posts: json_lines(
        p | {"id_str": p["id"], "text": escaped(p), "user": {}} for p in posts
    ),
    "twitter v2": lambda posts: json.dumps(
        {"data": [p | {"text": escaped(p), "author_id": "1"} for p in posts]}
    ),
    "clpsych 2021": lambda posts: json.dumps(
        {"id": "u", "tweets": [p | {"text": escaped(p)} for p in posts]}
    ),
    "discourse": lambda posts: json.dumps(
        {"latest_posts": [p | {"cooked": cooked(p)} for p in posts]}
    ),
}


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        return helpers.read(write(Path(folder, "input"), content))


@pytest.mark.parametrize("name", WRITERS)
@given(posts=POSTS)
def test_what_is_written_is_read(name, posts):
    result = read(WRITERS[name](posts))

    def form(text):
        text = unicodedata.normalize("NFC", text)  # The reader may compose a text's characters.
        return text.split() if name == "discourse" else text  # HTML keeps no runs of white space.

    assert result["id"] == [post["id"] for post in posts]
    assert list(map(form, result["text"])) == [form(post["text"]) for post in posts]
    assert [time.isoformat() for time in result["created_at"]] == [p["created_at"] for p in posts]


@given(
    posts=POSTS, junk=st.lists(TEXTS.map(lambda text: "x" + text.replace("\n", ""))), data=st.data()
)
def test_broken_lines_anywhere_cost_no_post(posts, junk, data):
    lines = [json.dumps(post) for post in posts] * 2
    for line in junk:
        lines.insert(data.draw(st.integers(0, len(lines))), line)
    result = read("\n".join(lines))
    assert result["text"] == [post["text"] for post in posts] * 2
    assert len(result.rejects) == len(junk)


@pytest.mark.parametrize("name", WRITERS)
@given(posts=POSTS, data=st.data())
def test_damage_gives_an_account_or_a_message_but_never_a_crash(name, posts, data):
    content = WRITERS[name](posts)
    content = content if isinstance(content, bytes) else content.encode()
    at = data.draw(st.integers(0, 10**6)) % len(content)
    damaged = content[:at] + data.draw(st.binary(max_size=3)) + content[at + 1 :]
    try:
        result = read(damaged)
    except UsageError as error:
        assert "input" in str(error)
    else:
        assert all(post["id"] and (post["text"] or post["title"]) for post in result.posts)
