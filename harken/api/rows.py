"""Read a DataFrame's rows as posts for a model, with each post tied to the rows that it is from."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harken.api.calls import SHOWN_REJECTS, Call
from harken.corpus.batch import Batch, Reject
from harken.corpus.errors import UsageError
from harken.corpus.io.database import count_of, database
from harken.corpus.reading.columns import plain
from harken.corpus.reading.containers.frame import column_name
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import FIELDS, POST_CHARACTERS, ReadOptions
from harken.corpus.reading.reader import Reader
from harken.corpus.reading.records import Reading
from harken.corpus.replies import link_replies
from harken.corpus.schema import DIGEST, KEY_SQL, METADATA, POST
from harken.corpus.units import ROWS, UNIT, Input, Unit, read_units

LINES = "lines"
"""The column that lists the positions of a post's rows."""
_WORDS = {"title", "text"}
# These tell a Reddit comment from a submission, and so whose words the title is.
_REDDIT_NAMES = {"linkid", "parentid"}
_NEEDED = {
    "author": {"author"},
    "timeline": {"author", "timeline"},
    "replies": {"parent", "thread", "replies"},
}


def post_batches(
    frame: pd.DataFrame, options: ReadOptions, unit: Unit, reads: Collection[Input], call: Call
) -> Iterator[pa.Table]:
    """Yield the frame's posts in batches that split no unit, for a model that `reads` these."""
    needs: list[str] = [need for need in (unit, *reads) if need in _NEEDED]
    if needs:
        fields = set(FIELDS) - {"edited_at", "link"}
        yield from _in_units(_posts(frame, options, fields, needs, call), unit, reads, call)
        return
    fields = _WORDS | {"created_at", *METADATA.names} if "details" in reads else _WORDS
    for posts in _posts(frame, options, fields, needs, call):
        lines = pa.FixedSizeListArray.from_arrays(posts["line"].combine_chunks(), 1)
        posts = posts.append_column(LINES, lines)
        posts = posts.append_column("replies", pa.nulls(len(posts), pa.list_(pa.string())))
        for start in range(0, len(posts), ROWS):
            yield posts.slice(start, ROWS)


def _posts(
    frame: pd.DataFrame, options: ReadOptions, fields: set[str], needs: list[str], call: Call
) -> Iterator[pa.Table]:
    """Read only these fields, so that a fault in any other costs no row its prediction."""
    frame, options = _narrowed(frame, options, fields)
    [file] = expand([frame])
    reader = Reader(options)
    reading = Reading(file, options)
    filled: set[str] = set()
    rejected = 0
    rejects: list[Reject] = []
    for batch in reader.read_one(reading):
        lost = _rows_lost(batch, reading)
        rejected += len(lost)
        rejects = [*rejects, *lost][:SHOWN_REJECTS]
        filled |= _filled_fields(batch.posts)
        if batch.posts.num_rows:
            yield batch.posts.select([*POST.names, "line"])
    if len(frame):
        _check_columns(needs, filled | set(reading.mapping))
    call.note_rejects(rejected, rejects)
    call.notes += reader.remarks()


def _narrowed(
    frame: pd.DataFrame, options: ReadOptions, fields: set[str]
) -> tuple[pd.DataFrame, ReadOptions]:
    """Switch the other fields off. A column that the caller gave to one of them stays unread."""
    names = [column_name(label) for label in frame.columns]
    if not _REDDIT_NAMES.isdisjoint(map(plain, names)):
        fields = fields | {"thread", "parent"}
    wanted = {field: name for field, name in options.columns.items() if field in fields}
    unread = set(options.columns.values()) - set(wanted.values()) - {"id"}
    frame = frame.loc[:, [name not in unread for name in names]]
    columns = dict.fromkeys(set(FIELDS) - fields, "") | wanted
    return frame, replace(options, columns=columns, private=True)


def _rows_lost(batch: Batch, reading: Reading) -> list[Reject]:
    """List the rejected rows that gave no post, and refuse what no caller could have meant."""
    lines = batch.posts["line"].to_pylist()
    have_posts = set(lines)
    if len(have_posts) < len(lines):
        raise UsageError("A row holds several posts. Give each a row with harken.read() first.")
    lost = [reject for reject in batch.rejected if reject.line not in have_posts]
    for reject in lost:
        if f"{POST_CHARACTERS:,} characters" in reject.reason:
            raise UsageError(
                f"The text at position {reject.line} is longer than {POST_CHARACTERS:,} "
                "characters. Split it into parts, or leave it out."
            )
        if reject.reason.startswith(f"{reading.mapping.get('text')} holds"):
            raise UsageError(f"The text at position {reject.line} is a list, and not a string.")
    return lost


def _filled_fields(posts: pa.Table) -> set[str]:
    """Name the fields that have a value. Nested records fill them without a column of their own."""
    names = ("author", "timeline", "parent", "thread")
    return {name for name in names if posts[name].null_count < posts.num_rows}


def _check_columns(needs: list[str], present: set[str]) -> None:
    for need in needs:
        if present.isdisjoint(_NEEDED[need]):
            what = need if need == "replies" else f"{need}s"
            field = "parent" if need == "replies" else "author"
            names = " or ".join(sorted(_NEEDED[need] - {"replies"}))
            raise UsageError(
                f"This model reads {what}, so it needs a DataFrame with a column for the {names}. "
                f'If that has an unusual name, pass columns={{"{field}": NAME}}.'
            )


def _in_units(
    batches: Iterator[pa.Table], unit: Unit, reads: Collection[Input], call: Call
) -> Iterator[pa.Table]:
    """Group and order the posts by the queries that a store uses, out of memory if need be."""
    with database() as db:
        db.register("batch", POST.append(pa.field("line", pa.int64())).empty_table())
        db.execute(f"CREATE TABLE arrived AS SELECT *, {DIGEST} AS digest FROM batch")
        for posts in batches:
            db.register("batch", posts)
            db.execute(f"INSERT INTO arrived SELECT *, {DIGEST} FROM batch")
        # A repeated row is one post, as in a store. Different posts under one id all count, so
        # each after the first gets a key of its own.
        db.execute(f"""
            CREATE TABLE copies AS
            SELECT max(line) AS line, list(line) AS {LINES},
                row_number() OVER (PARTITION BY {KEY_SQL} ORDER BY min(line)) AS place
            FROM arrived
            GROUP BY {KEY_SQL}, digest, author, created_at, timeline, position, thread, parent;

            CREATE TABLE posts AS
            SELECT * EXCLUDE (place) REPLACE (if(place = 1, kind, kind || place) AS kind)
            FROM arrived JOIN copies USING (line);

            CREATE TABLE wanted AS SELECT {KEY_SQL} FROM posts WHERE {UNIT[unit]} IS NOT NULL;
        """)
        outside = count_of(db, f"SELECT count(*) FROM arrived WHERE {UNIT[unit]} IS NULL")
        if outside:
            call.notes.append(f"No prediction for {outside:,} of the rows: they have no {unit}.")
        links = link_replies(db, "posts").links if "replies" in reads else None
        columns = [*POST.names, LINES]
        yield from read_units(db, unit, columns, posts="posts", wanted="wanted", links=links)


def positions(posts: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Pair the position of each of the frame's rows with that of its post in the batch."""
    lines = posts[LINES].combine_chunks()
    counts = pc.list_value_length(lines).to_numpy()
    return lines.flatten().to_numpy(), np.arange(len(posts)).repeat(counts)
