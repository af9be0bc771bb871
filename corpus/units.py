"""Read posts in the units that a model must see together: a post, an author or a timeline."""

from collections.abc import Iterator, Sequence
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.io.database import Database
from harken.corpus.replies import IN_ORDER, REPLIES_READ
from harken.corpus.schema import KEY_SQL

Unit = Literal["post", "author", "timeline"]
Input = Literal["encoder", "details", "replies"]
"""What a model may read beside a post's text. Details are its time and its metadata."""

UNIT: dict[Unit, str] = {
    "post": "concat_ws(chr(0), source, kind, id)",
    "author": "source || chr(0) || author",
    "timeline": "source || chr(0) || nullif(concat(author, chr(0), timeline), chr(0))",
}
"""In SQL, the unit that a post belongs to, or null if it joins none."""
MOST_BACK = 50
"""How many earlier posts a model of timelines may read."""
ROWS = 512
WRITTEN = f"created_at, length(timeline), timeline, {IN_ORDER}, kind, digest"
"""In SQL, the order of a unit's posts. Without times, positions count within each timeline."""


def read_units(
    db: Database,
    unit: Unit,
    columns: Sequence[str],
    *,
    posts: str,
    wanted: str,
    links: str | None = None,
    in_order: bool = False,
    rows: int = ROWS,
) -> Iterator[pa.Table]:
    """Yield the rows of the table `posts` whose keys are in the table `wanted`, with their `unit`.

    No unit is split between batches, and its posts are in order. `columns` may be of either table.
    The column `replies` is null unless `links` names a table that `link_replies` made.
    """
    is_sorted = in_order or unit != "post"
    query = f"""
        SELECT {UNIT[unit]} AS unit, {", ".join(columns)},
            {"replies" if links else "NULL::VARCHAR[] AS replies"}
        FROM {posts} JOIN {wanted} USING ({KEY_SQL})
            {_join_replies(posts, wanted, links) if links else ""}
        {f"ORDER BY unit, {WRITTEN}" if is_sorted else ""}
    """
    unfinished: list[pa.Table] = []
    for batch in map(pa.table, db.sql(query).to_arrow_reader(rows)):
        # The last unit may go on in the next batch.
        units = batch["unit"]
        end = batch.num_rows if unit == "post" else pc.index(units, units[-1]).as_py()
        if end:
            yield pa.concat_tables([*unfinished, batch[:end]])
            unfinished = []
        unfinished.append(batch[end:])
    if any(map(len, unfinished)):
        yield pa.concat_tables(unfinished)


def _join_replies(posts: str, wanted: str, links: str) -> str:
    return f"""
        LEFT JOIN (
            SELECT link.source, link.kind, link.id,
                list(coalesce(reply.text, reply.title) ORDER BY place) AS replies
            FROM {posts} AS reply
            JOIN (
                FROM {links} SEMI JOIN {wanted} USING ({KEY_SQL}) WHERE place <= {REPLIES_READ}
            ) AS link
                ON (reply.source, reply.kind, reply.id) = (link.source, reply_kind, reply_id)
            GROUP BY ALL
        ) USING ({KEY_SQL})
    """
