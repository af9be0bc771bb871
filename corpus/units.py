"""The posts that a model must see together: one post, an author's, or a timeline's."""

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
"""In SQL. It is null for a post that joins no unit."""
MOST_BACK = 50
"""How many earlier posts a model of timelines may read."""
ROWS = 512
# Without times, positions count within each of an author's timelines.
WRITTEN = f"created_at, length(timeline), timeline, {IN_ORDER}, kind, digest"


def read_units(
    db: Database,
    level: Unit,
    columns: Sequence[str],
    with_replies: bool,
    in_order: bool = False,
    rows: int = ROWS,
) -> Iterator[pa.Table]:
    """The posts of `current` that the table `wanted` has the keys of, with their `unit`.

    No unit is split between tables, and its posts are in order. `columns` may be of either table.
    Replies need `link_replies` to have run.
    """
    answers = f"""
        LEFT JOIN (
            SELECT links.source, links.kind, links.id,
                list(coalesce(reply.text, reply.title) ORDER BY place) AS replies
            FROM current AS reply
            JOIN (
                FROM links SEMI JOIN wanted USING ({KEY_SQL}) WHERE place <= {REPLIES_READ}
            ) AS links
                ON (reply.source, reply.kind, reply.id) = (links.source, reply_kind, reply_id)
            GROUP BY ALL
        ) USING ({KEY_SQL})
    """
    query = f"""
        SELECT {UNIT[level]} AS unit, {", ".join(columns)},
            {"replies" if with_replies else "NULL::VARCHAR[] AS replies"}
        FROM current JOIN wanted USING ({KEY_SQL}) {answers if with_replies else ""}
        {f"ORDER BY unit, {WRITTEN}" if in_order or level != "post" else ""}
    """
    held: list[pa.Table] = []
    for batch in db.sql(query).to_arrow_reader(rows):
        posts, units = pa.table(batch), batch["unit"]
        # The last unit may go on in the next batch.
        whole = posts.num_rows if level == "post" else pc.index(units, units[-1]).as_py()
        if whole:
            yield pa.concat_tables([*held, posts[:whole]])
            held = []
        held.append(posts[whole:])
    if any(map(len, held)):
        yield pa.concat_tables(held)
