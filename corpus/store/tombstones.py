"""Record what a store has forgotten, as keyed hashes, so that no import brings it back."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa

from harken.corpus.batch import Batch
from harken.corpus.io.database import Database, database, with_places
from harken.corpus.io.sql import arrow_view
from harken.corpus.schema import KEY
from harken.corpus.store.format import TOMBSTONES
from harken.corpus.store.store import Store

POST = "concat_ws(chr(0), 'post', source, kind, id)"
"""In SQL, what a post's tombstone is the hash of."""
AUTHOR = "'author' || chr(0) || lower(author)"
AUTHOR_IN_SOURCE = f"{AUTHOR} || chr(0) || source"


def salt(store: Store) -> str:
    """Derive the salt of the store's tombstones.

    Each tombstone holds its salt, and so can pass to another store without this one's key.
    """
    return hashlib.sha256(b"tombstones" + store.key).hexdigest()


def count(store: Store) -> int:
    """Count the tombstones. The number rises whenever something more is forgotten."""
    return store.table("tombstones").delta.count()


def author_marks(store: Store) -> str:
    """Give, in SQL, the list of tombstones by which a post's author would be forgotten."""
    marks = (f"sha256('{salt(store)}' || {hashed})" for hashed in (AUTHOR, AUTHOR_IN_SOURCE))
    return f"[{', '.join(marks)}]"


def add_tombstones(store: Store, marks: pa.ChunkedArray, before: datetime | None) -> None:
    """Record these hashes as forgotten, and with them all that was written `before` a time."""
    store_salt = salt(store)
    rows: list[dict[str, object]] = [
        {"salt": store_salt, "mark": mark} for mark in marks.to_pylist()
    ]
    if before:
        rows.append({"salt": store_salt, "before": before})
    if rows:
        store.table("tombstones").extend(pa.Table.from_pylist(rows, TOMBSTONES))


def inherit(store: Store, other: Store) -> None:
    """Make the store forget all that the other has forgotten."""
    rows = other.dataset("tombstones").to_table()
    if rows.num_rows:
        store.table("tombstones").extend(rows)


def skip_forgotten(batches: Iterator[Batch], store: Store) -> Iterator[Batch]:
    """Drop the posts that the store has forgotten, and count them as skipped."""
    with database() as db:
        is_forgotten = attach_tombstones(db, store)
        for batch in batches:
            db.register("batch", with_places(batch.posts.select([*KEY, "author", "created_at"])))
            marked = db.sql(f"SELECT {is_forgotten} FROM batch ORDER BY place").to_arrow_table()
            batch.skip(marked.column(0), "forgotten")
            yield batch


def attach_tombstones(db: Database, store: Store) -> str:
    """Give the database the tombstones, and return the SQL condition that a post is forgotten."""
    rows = store.dataset("tombstones").to_table()
    tombstones = arrow_view(db, "tombstones", rows)
    marks = f"SELECT mark FROM {tombstones} WHERE mark IS NOT NULL"
    # A salt is read from a file, and goes into the query only if it is hexadecimal.
    salts = [bytes.fromhex(text).hex() for text in rows["salt"].unique().to_pylist()]
    tests = [
        f"sha256('{known_salt}' || {hashed}) IN ({marks})"
        for known_salt in salts
        for hashed in (POST, AUTHOR, AUTHOR_IN_SOURCE)
    ]
    tests.append(f"created_at < (SELECT max(before) FROM {tombstones})")
    return f"coalesce({' OR '.join(tests)}, false)"
