"""Which posts of an unlabelled pool may be learned from. It works out of core."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pyarrow as pa

from harken.corpus.io.database import Database, count_of, database, with_places
from harken.corpus.io.spool import Spool
from harken.corpus.replies import IN_ORDER, link_replies
from harken.corpus.schema import DIGEST, KEY_SQL, POST, in_memory
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import attach_tombstones
from harken.corpus.units import UNIT, read_units

# Copies differ in case, spaces and punctuation. A text of nothing but signs is kept as it is.
_BARE = r"nullif(regexp_replace(lower(concat(title, text)), '[^\pL\pN]+', '', 'g'), '')"
_NUMBER = f"(md5_number_lower(coalesce({_BARE}, concat(title, text))) >> 1)::BIGINT"
# An edit of a post. Plain tables reuse ids, so there the time must agree too.
_SAME_POST = (
    "source || chr(0) || kind || chr(0) || id || if(source = 'table', created_at::VARCHAR, '')"
)
# So that one busy author, or a bot, does not fill a sample.
_LONGEST_TIMELINE = 500


def write_eligible(
    pool: Path,
    labelled: pa.Table,
    excluded: Path,
    out: Path,
    stores: Sequence[Store],
    with_replies: bool,
    most: int | None = None,
) -> tuple[int, dict[str, int], str]:
    """Write them to `out`, each with a `number` that stands for its text in every run.

    What one of the `stores` has forgotten is left out too.
    It gives their count, how many were left out for each reason, and a fingerprint of them.
    """
    with _opened(pool, excluded, labelled) as db:
        db.execute(f"""
            CREATE TABLE wanted AS
            SELECT {KEY_SQL}, author, created_at, arrival, {_NUMBER} AS number FROM staged;
        """)
        left_out = Counter[str]()
        for store in stores:
            left_out["forgotten"] += _drop(db, attach_tombstones(db, store))
        left_out["an id that a later row has too"] = _drop(db, _later(KEY_SQL, "arrival"))
        db.execute(f"""
            CREATE TABLE latest AS SELECT arrival FROM wanted;
            CREATE TEMP VIEW current AS
            SELECT *, {DIGEST} AS digest FROM staged SEMI JOIN latest USING (arrival);
        """)
        for name, what in (("labelled", "labelled"), ("excluded", "in --exclude")):
            text = f"number IN (SELECT {_NUMBER} FROM {name})"
            post = f"{_SAME_POST} IN (SELECT {_SAME_POST} FROM {name})"
            author = f"lower(author) IN (SELECT lower(author) FROM {name})"
            left_out[f"a post that is {what}"] = _drop(db, f"{text} OR {post}")
            left_out[f"an author of a post that is {what}"] = _drop(db, author)
        left_out["a copy of another"] = _drop(db, _later("number", f"({KEY_SQL})"))
        if most:
            sample = f"SELECT number FROM wanted ORDER BY number LIMIT {most}"
            left_out["outside the sample"] = _drop(db, f"number NOT IN ({sample})")
        db.execute("CREATE OR REPLACE TABLE wanted AS SELECT source, kind, id, number FROM wanted")
        if not (count := len(db.sql("FROM wanted"))):
            return 0, dict(+left_out), ""
        _write(db, out, with_replies)
        whole = "md5_number_lower(row(digest, created_at, metadata, replies)::VARCHAR)"
        [(fingerprint,)] = db.read_parquet(str(out)).aggregate(f"sum({whole})").fetchall()
    return count, dict(+left_out), str(fingerprint)


def sample_timelines(
    pool: Path, excluded: Path, labelled: pa.Table, stores: Sequence[Store], most: int
) -> pa.Table:
    """Up to `most` posts in order, of timelines whose authors are not labelled or excluded."""
    unit = UNIT["timeline"]
    with _opened(pool, excluded, labelled) as db:
        db.execute(f"""
            CREATE TABLE wanted AS
            SELECT {KEY_SQL}, author, timeline, created_at, position, arrival FROM staged
            WHERE {unit} IS NOT NULL
        """)
        for store in stores:
            _drop(db, attach_tombstones(db, store))
        _drop(db, _later(KEY_SQL, "arrival"))
        for name in ("labelled", "excluded"):
            _drop(db, f"lower(author) IN (SELECT lower(author) FROM {name})")
            _drop(db, f"{unit} IN (SELECT {unit} FROM {name})")
        db.execute(f"""
            CREATE OR REPLACE TABLE wanted AS SELECT {KEY_SQL}, arrival FROM wanted
            WINDOW own AS (PARTITION BY {unit})
            QUALIFY count(*) OVER own > 1
                AND row_number() OVER (own ORDER BY {IN_ORDER}) <= {_LONGEST_TIMELINE}
            ORDER BY md5({unit}), {IN_ORDER} LIMIT {most};
            CREATE TEMP VIEW current AS
            SELECT *, {DIGEST} AS digest FROM staged SEMI JOIN wanted USING (arrival);
        """)
        tables = list(read_units(db, "timeline", [*POST.names, "digest"], with_replies=False))
    return in_memory(tables) if tables else POST.empty_table()


def posts_numbered(eligible: Path, numbers: pa.Table, columns: str) -> pa.Table:
    """`numbers`, in its own order, with these columns of the posts that it names."""
    with database() as db:
        db.read_parquet(str(eligible)).create_view("eligible")
        db.register("numbers", with_places(numbers))
        query = f"""
            SELECT {columns}, numbers.* EXCLUDE (number, place)
            FROM eligible JOIN numbers USING (number) ORDER BY place
        """
        return db.sql(query).to_arrow_table()


@contextmanager
def _opened(pool: Path, excluded: Path, labelled: pa.Table) -> Iterator[Database]:
    with database() as db:
        db.read_parquet(str(pool)).create_view("staged")
        db.read_parquet(str(excluded)).create_view("excluded")
        db.register("labelled", labelled.select(POST.names))
        yield db


def _later(same: str, order: str) -> str:
    return f"arrival NOT IN (SELECT arg_max(arrival, {order}) FROM wanted GROUP BY {same})"


def _drop(db: Database, condition: str) -> int:
    return count_of(db, f"DELETE FROM wanted WHERE {condition}")


def _write(db: Database, out: Path, with_replies: bool) -> None:
    if with_replies:
        link_replies(db)
    tables = read_units(db, "post", [*POST.names, "digest", "number"], with_replies)
    first = next(tables)
    with Spool(out, first.schema) as spool:
        for table in chain([first], tables):
            spool.extend(table)
