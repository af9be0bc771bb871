"""Who and what a store has forgotten, as keyed hashes, so that no import brings it back."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa

from harken.corpus.batch import Batch
from harken.corpus.io.database import Database, database, with_places
from harken.corpus.schema import KEY
from harken.corpus.store.format import TOMBSTONES
from harken.corpus.store.store import Store

POST = "concat_ws(chr(0), 'post', source, kind, id)"
"""In SQL, what a post's tombstone is the hash of."""
AUTHOR = "'author' || chr(0) || lower(author)"
AUTHOR_IN_SOURCE = f"{AUTHOR} || chr(0) || source"


def salt(store: Store) -> str:
    """Each tombstone holds it, and so can pass to another store without this one's key."""
    return hashlib.sha256(b"tombstones" + store.key).hexdigest()


def count(store: Store) -> int:
    """Count the tombstones. The number rises whenever something more is forgotten."""
    return store.table("tombstones").delta.count()


def author_marks(store: Store) -> str:
    """Give, in SQL, the list of tombstones by which a post's author would be forgotten."""
    marks = (f"sha256('{salt(store)}' || {hashed})" for hashed in (AUTHOR, AUTHOR_IN_SOURCE))
    return f"[{', '.join(marks)}]"


def add_tombstones(store: Store, marks: pa.ChunkedArray, before: datetime | None) -> None:
    rows = [{"mark": mark} for mark in marks.to_pylist()] + [{"before": before}] * bool(before)
    if rows:
        own = {"salt": salt(store)}
        store.table("tombstones").extend(pa.Table.from_pylist([r | own for r in rows], TOMBSTONES))


def inherit(store: Store, other: Store) -> None:
    if (rows := other.dataset("tombstones").to_table()).num_rows:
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
    """A condition, on a post's columns, that is true if the post is forgotten."""
    rows = store.dataset("tombstones").to_table()
    db.register("tombstones", rows)
    tests = [
        f"sha256('{bytes.fromhex(each).hex()}' || {hashed}) IN "
        "(SELECT mark FROM tombstones WHERE mark IS NOT NULL)"
        for each in rows["salt"].unique().to_pylist()
        for hashed in (POST, AUTHOR, AUTHOR_IN_SOURCE)
    ]
    tests.append("created_at < (SELECT max(before) FROM tombstones)")
    return f"coalesce({' OR '.join(tests)}, false)"
