import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harken.corpus.identity import author_key, author_key_sql, text_key, text_key_sql
from harken.corpus.io.database import database, with_places

# DuckDB may know letters that are newer than this Python.
CHARACTERS = st.characters(exclude_categories=["Cs", "Cn"]) | st.sampled_from("ßẞςΣİıﬁ_' \0")
TEXTS = st.none() | st.text(CHARACTERS)


@pytest.fixture(scope="module")
def db():
    with database() as db:
        yield db


def assert_agree(db, rows):
    schema = pa.schema([(name, pa.string()) for name in ("title", "text", "author")])
    db.register("posts", with_places(pa.table(list(zip(*rows, strict=True)), schema=schema)))
    query = f"SELECT {text_key_sql()}, {author_key_sql()} FROM posts ORDER BY place"
    assert db.sql(query).fetchall() == [
        (text_key(title, text), author and author_key(author)) for title, text, author in rows
    ]


@given(st.lists(st.tuples(TEXTS, TEXTS, TEXTS), min_size=1))
def test_python_and_sql_agree(db, rows):
    assert_agree(db, rows)


def test_they_agree_on_every_character(db):
    characters = map(chr, range(0x20000))
    known = [c for c in characters if unicodedata.category(c) not in ("Cs", "Cn")]
    assert_agree(db, [(None, character, character) for character in known])


def test_copies_differ_in_case_spaces_and_punctuation():
    assert text_key("Die Straße", "ist leer.") == text_key(None, "DIE STRASSE ist_leer!!")
    assert text_key(None, "one night") != text_key(None, "one knight")
