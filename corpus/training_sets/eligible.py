"""Choose the unlabelled posts that a model may learn from, out of core."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa

from harken.corpus.identity import author_key_sql, text_key_sql
from harken.corpus.io.database import Database, count_of, database, with_places
from harken.corpus.io.spool import Spool
from harken.corpus.io.sql import arrow_view, count_rows, new_table, new_view, parquet_view
from harken.corpus.replies import IN_ORDER, link_replies
from harken.corpus.schema import DIGEST, KEY_SQL, POST, in_memory
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import attach_tombstones
from harken.corpus.units import UNIT, read_units

# This stays the same when a post is edited. Plain tables reuse ids, so there the time counts too.
_POST_KEY = (
    "source || chr(0) || kind || chr(0) || id || if(source = 'table', created_at::VARCHAR, '')"
)
# So that one busy author, or a bot, does not fill a sample.
_LONGEST_TIMELINE = 500


def write_eligible(
    unlabelled: Path,
    labelled: pa.Table,
    excluded: Path,
    out: Path,
    stores: Sequence[Store],
    with_replies: bool,
    most: int | None = None,
) -> tuple[int, dict[str, int], str]:
    """Write the eligible posts to `out`, each with a `number` that stands for its text in any run.

    What one of the `stores` has forgotten is left out too. Return the count of the posts, how many
    were left out for each reason, and a fingerprint of the posts.
    """
    number = _text_number()
    with database() as db:
        staged = parquet_view(db, "staged", unlabelled)
        columns = f"{KEY_SQL}, author, created_at, arrival, {number} AS number"
        eligible = new_table(db, "eligible", f"SELECT {columns} FROM {staged}")

        left_out = Counter[str]()
        for store in stores:
            left_out["forgotten"] += _drop(db, eligible, attach_tombstones(db, store))
        left_out["an id that a later row has too"] = _keep_last(db, eligible, KEY_SQL, "arrival")
        # A post that is left out from here on still counts as a reply to another.
        latest = new_table(db, "latest", f"SELECT arrival FROM {eligible}")
        posts = _with_digests(db, staged, among=latest)

        for what, barred in _barred_posts(db, labelled, excluded).items():
            same_text = f"number IN (SELECT {number} FROM {barred})"
            same_post = _is_in(barred, _POST_KEY)
            same_author = _is_in(barred, author_key_sql())
            left_out[f"a post that is {what}"] = _drop(db, eligible, f"{same_text} OR {same_post}")
            left_out[f"an author of a post that is {what}"] = _drop(db, eligible, same_author)
        left_out["a copy of another"] = _keep_last(db, eligible, "number", f"({KEY_SQL})")
        if most:
            sample = f"SELECT number FROM {eligible} ORDER BY number LIMIT {most}"
            left_out["outside the sample"] = _drop(db, eligible, f"number NOT IN ({sample})")

        reasons = {reason: count for reason, count in left_out.items() if count}
        count = count_rows(db, eligible)
        if not count:
            return 0, reasons, ""
        _write(db, posts, eligible, out, with_replies=with_replies)
        return count, reasons, _fingerprint(db, out)


def sample_timelines(
    unlabelled: Path, excluded: Path, labelled: pa.Table, stores: Sequence[Store], most: int
) -> pa.Table:
    """Take up to `most` posts, in order, from timelines of authors not labelled or excluded."""
    unit = UNIT["timeline"]
    with database() as db:
        staged = parquet_view(db, "staged", unlabelled)
        eligible = new_table(
            db,
            "eligible",
            f"""
            SELECT {KEY_SQL}, author, timeline, created_at, position, arrival FROM {staged}
            WHERE {unit} IS NOT NULL
            """,
        )
        for store in stores:
            _drop(db, eligible, attach_tombstones(db, store))
        _keep_last(db, eligible, KEY_SQL, "arrival")
        for barred in _barred_posts(db, labelled, excluded).values():
            _drop(db, eligible, _is_in(barred, author_key_sql()))
            _drop(db, eligible, _is_in(barred, unit))
        sample = new_table(
            db,
            "sample",
            f"""
            SELECT {KEY_SQL}, arrival FROM {eligible}
            WINDOW same_unit AS (PARTITION BY {unit})
            QUALIFY count(*) OVER same_unit > 1
                AND row_number() OVER (same_unit ORDER BY {IN_ORDER}) <= {_LONGEST_TIMELINE}
            ORDER BY md5({unit}), {IN_ORDER} LIMIT {most}
            """,
        )
        posts = _with_digests(db, staged, among=sample)
        columns = [*POST.names, "digest"]
        batches = list(read_units(db, "timeline", columns, posts=posts, wanted=sample))
    return in_memory(batches) if batches else POST.empty_table()


def posts_numbered(eligible: Path, numbers: pa.Table, columns: str) -> pa.Table:
    """Look up these columns of the posts that `numbers` names, and keep its order and columns."""
    with database() as db:
        posts = parquet_view(db, "eligible", eligible)
        wanted = arrow_view(db, "numbers", with_places(numbers))
        query = f"""
            SELECT {columns}, {wanted}.* EXCLUDE (number, place)
            FROM {posts} JOIN {wanted} USING (number) ORDER BY place
        """
        return db.sql(query).to_arrow_table()


def _text_number() -> str:
    """Spell out, in SQL, the number that a text shares with its copies."""
    # Texts of nothing but signs all have an empty key, so they are told apart as they are written.
    key = f"coalesce(nullif({text_key_sql()}, ''), concat(title, text))"
    return f"(md5_number_lower({key}) >> 1)::BIGINT"


def _barred_posts(db: Database, labelled: pa.Table, excluded: Path) -> dict[str, str]:
    """Make views of the posts to keep clear of, by the words that a message has for them."""
    return {
        "labelled": arrow_view(db, "labelled", labelled.select(POST.names)),
        "in --exclude": parquet_view(db, "excluded", excluded),
    }


def _with_digests(db: Database, staged: str, among: str) -> str:
    query = f"SELECT *, {DIGEST} AS digest FROM {staged} SEMI JOIN {among} USING (arrival)"
    return new_view(db, "posts", query)


def _is_in(table: str, key: str) -> str:
    return f"({key}) IN (SELECT {key} FROM {table})"


def _keep_last(db: Database, table: str, key: str, order: str) -> int:
    """Drop all but the last of the rows that share a key, and count those that went."""
    last = f"SELECT arg_max(arrival, {order}) FROM {table} GROUP BY {key}"
    return _drop(db, table, f"arrival NOT IN ({last})")


def _drop(db: Database, table: str, condition: str) -> int:
    return count_of(db, f"DELETE FROM {table} WHERE {condition}")


def _write(db: Database, posts: str, eligible: str, out: Path, *, with_replies: bool) -> None:
    wanted = new_table(db, "wanted", f"SELECT {KEY_SQL}, number FROM {eligible}")
    links = link_replies(db, posts).links if with_replies else None
    columns = [*POST.names, "digest", "number"]
    batches = read_units(db, "post", columns, posts=posts, wanted=wanted, links=links)
    first = next(batches)
    with Spool(out, first.schema) as spool:
        for batch in chain([first], batches):
            spool.extend(batch)


def _fingerprint(db: Database, path: Path) -> str:
    post_hash = "md5_number_lower(row(number, digest, created_at, metadata, replies)::VARCHAR)"
    [(fingerprint,)] = db.read_parquet(str(path)).aggregate(f"sum({post_hash})").fetchall()
    return str(fingerprint)
