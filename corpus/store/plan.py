"""Compare the posts that were read with a store, once and out of core, to find what is new."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from harken.corpus.batch import READ, Batch
from harken.corpus.io.database import Database, database
from harken.corpus.io.spool import Spool
from harken.corpus.io.sql import new_table, new_view, parquet_view
from harken.corpus.schema import DIGEST, KEY_SQL, METADATA, POST
from harken.corpus.store.contested import contested_rows
from harken.corpus.store.format import HISTORY, REJECT, STORED
from harken.corpus.store.revisions import DETAILS, Row, settle
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import attach_tombstones

UNSCORED = pa.unify_schemas([POST, HISTORY, REJECT.remove(REJECT.get_field_index("reason"))])
_ARRIVED = READ.append(pa.field("file", pa.string())).append(pa.field("arrival", pa.int64()))
_IS_UNCHANGED = " AND ".join(
    f"(arrived.{name} IS NULL OR arrived.{name} IS NOT DISTINCT FROM known.{name})"
    for name in ("digest", *DETAILS, *(f"metadata.{inner}" for inner in METADATA.names))
)


@dataclass(frozen=True)
class Plan:
    """What must be appended to a snapshot of a store, and what must be left out."""

    unscored: Spool
    """New and edited posts."""
    updated: Spool
    """Whole rows for posts whose text is as it was, but whose votes, label or the like are not."""
    clashes: Spool
    """Rows whose key belongs to another post."""
    forgotten: dict[str, int]
    """How many rows of each file are of posts that the store has forgotten."""
    notes: list[str]


def stage(batches: Iterator[Batch], folder: Path) -> tuple[Spool, Spool]:
    """Write the posts and the rejects of a whole input to `folder`."""
    with (
        Spool(folder / "arrived.parquet", _ARRIVED) as arrived,
        Spool(folder / "rejected.parquet", REJECT) as rejected,
    ):
        for batch in batches:
            count = batch.posts.num_rows
            order = pa.array(range(arrived.rows, arrived.rows + count), pa.int64())
            columns = [*batch.posts.columns, pa.repeat(batch.file, count), order]
            arrived.extend(pa.table(columns, schema=_ARRIVED))
            for reject in batch.rejected:
                rejected.add(vars(reject))
    return arrived, rejected


def make_plan(staged: Spool, store: Store) -> Plan:
    """Work out what to append to this snapshot of the store, in files beside the staged posts."""
    folder = staged.path.parent
    doubtful = 0
    with (
        database() as db,
        Spool(folder / "unscored.parquet", UNSCORED) as unscored,
        Spool(folder / "updated.parquet", STORED) as updated,
        Spool(folder / "clashes.parquet", REJECT) as clashes,
    ):
        current = store.attach(db).current
        arrived, forgotten = _without_forgotten(db, parquet_view(db, "staged", staged.path), store)
        now = datetime.now(UTC)
        known, contested = _sort_out(db, arrived, current, now)

        new_posts = f"""
            SELECT *, 1 AS revision, []::VARCHAR[] AS earlier
            FROM {arrived} ANTI JOIN {known} USING ({KEY_SQL})
                ANTI JOIN {contested} USING ({KEY_SQL})
        """
        for batch in db.sql(new_posts).to_arrow_reader(staged.batch_rows):
            unscored.extend(pa.table(batch))

        def reject(row: Row, reason: str) -> None:
            clashes.add(row | {"reason": reason})

        for stored, arrivals in contested_rows(db, contested, current=current, arrived=arrived):
            row = settle(stored, arrivals, reject, now)
            if row and row["windows"]:
                updated.add(row)
            elif row:
                unscored.add(row)
                doubtful += row.get("by_id_alone", False)
    note = (
        f"{doubtful:,} of the texts were taken for edits of others by their id alone. If they are "
        "other posts, score each set into a new store with a --source of its own"
    )
    return Plan(unscored, updated, clashes, forgotten, [note] if doubtful else [])


def _without_forgotten(db: Database, staged: str, store: Store) -> tuple[str, dict[str, int]]:
    """Make a view of the posts that are not forgotten, and count the others by file."""
    is_forgotten = attach_tombstones(db, store)
    query = f"SELECT *, {DIGEST} AS digest FROM {staged} WHERE NOT {is_forgotten}"
    by_file = f"SELECT file, count(*) FROM {staged} WHERE {is_forgotten} GROUP BY file"
    return new_view(db, "arrived", query), dict(db.sql(by_file).fetchall())


def _sort_out(db: Database, arrived: str, current: str, now: datetime) -> tuple[str, str]:
    """Make a table of the arrived posts that the store knows, and one of the contested keys.

    Nearly every row is plainly new or plainly unchanged. The keys of the rest are contested.
    """
    keys = new_table(
        db,
        "keys",
        f"""
        SELECT {KEY_SQL}, count(*) AS arrivals, max(edited_at) AS edited_at
        FROM {arrived} GROUP BY ALL
        """,
    )
    known = new_table(
        db,
        "known",
        f"""
        SELECT {KEY_SQL}, digest, {", ".join(DETAILS)}, metadata
        FROM {current} SEMI JOIN {keys} USING ({KEY_SQL})
        """,
    )
    contested = new_table(
        db,
        "contested",
        f"""
        SELECT {KEY_SQL} FROM {keys} ANTI JOIN {known} USING ({KEY_SQL})
        WHERE arrivals > 1 OR edited_at > '{now.isoformat()}'::TIMESTAMPTZ
        UNION
        SELECT {KEY_SQL} FROM {arrived} AS arrived JOIN {known} AS known USING ({KEY_SQL})
        WHERE NOT ({_IS_UNCHANGED})
        """,
    )
    return known, contested
