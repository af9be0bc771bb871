"""Compare the posts that were read with a store, once and out of core, to find what is new."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from harken.corpus.batch import READ, Batch
from harken.corpus.io.database import Database, database
from harken.corpus.io.spool import Spool
from harken.corpus.schema import DIGEST, KEY_SQL, METADATA, POST
from harken.corpus.store.contested import contested_rows
from harken.corpus.store.format import HISTORY, REJECT, STORED
from harken.corpus.store.revisions import DETAILS, settle
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import attach_tombstones

UNSCORED = pa.unify_schemas([POST, HISTORY, REJECT.remove(REJECT.get_field_index("reason"))])
_ARRIVED = READ.append(pa.field("file", pa.string())).append(pa.field("arrival", pa.int64()))
_SAME = " AND ".join(
    f"(arrived.{name} IS NULL OR arrived.{name} IS NOT DISTINCT FROM known.{name})"
    for name in ("digest", *DETAILS, *(f"metadata.{inner}" for inner in METADATA.names))
)


@dataclass(frozen=True)
class Plan:
    unscored: Spool
    """New and edited posts."""
    updated: Spool
    """Whole rows for posts whose text is as it was, but whose votes, label or the like are not."""
    clashes: Spool
    """Rows whose key belongs to another post."""
    forgotten: dict[str, int]
    """By file."""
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


def make_plan(arrived: Spool, store: Store) -> Plan:
    """What to append to this snapshot of the store. The plan's files lie beside `arrived`."""
    folder, doubtful = arrived.path.parent, 0
    with (
        database() as db,
        Spool(folder / "unscored.parquet", UNSCORED) as unscored,
        Spool(folder / "updated.parquet", STORED) as updated,
        Spool(folder / "clashes.parquet", REJECT) as clashes,
    ):
        store.attach(db)
        db.read_parquet(str(arrived.path)).create_view("everything")
        is_forgotten = attach_tombstones(db, store)
        db.execute(f"CREATE TEMP VIEW staged AS FROM everything WHERE NOT {is_forgotten}")
        by_file = f"SELECT file, count(*) FROM everything WHERE {is_forgotten} GROUP BY file"
        forgotten = dict(db.sql(by_file).fetchall())
        now = datetime.now(UTC)
        _sort_out(db, now)
        fresh = f"""
            SELECT *, 1 AS revision, []::VARCHAR[] AS earlier
            FROM arrived ANTI JOIN known USING ({KEY_SQL}) ANTI JOIN contested USING ({KEY_SQL})
        """
        for batch in db.sql(fresh).to_arrow_reader(arrived.batch_rows):
            unscored.extend(pa.table(batch))
        for stored, arrivals in contested_rows(db):
            row = settle(stored, arrivals, lambda row, why: clashes.add(row | {"reason": why}), now)
            if row and row["windows"]:
                updated.add(row)
            elif row:
                unscored.add(row)
                doubtful += row.get("by_id_alone", False)
    note = (
        f"{doubtful:,} texts were taken for edits of others by their id alone. If they are other "
        "posts, score each set into a new store with a --source of its own"
    )
    return Plan(unscored, updated, clashes, forgotten, [note] if doubtful else [])


def _sort_out(db: Database, now: datetime) -> None:
    """Nearly every row is plainly new or plainly unchanged. The keys of the rest are contested."""
    db.execute(f"""
        CREATE TEMP VIEW arrived AS
        SELECT *, {DIGEST} AS digest FROM staged;

        CREATE TABLE keys AS
        SELECT {KEY_SQL}, count(*) AS arrivals, max(edited_at) AS edited_at
        FROM staged GROUP BY ALL;

        CREATE TABLE known AS
        SELECT {KEY_SQL}, digest, {", ".join(DETAILS)}, metadata
        FROM current SEMI JOIN keys USING ({KEY_SQL});

        CREATE TABLE contested AS
        SELECT {KEY_SQL} FROM keys ANTI JOIN known USING ({KEY_SQL})
        WHERE arrivals > 1 OR edited_at > '{now.isoformat()}'::TIMESTAMPTZ
        UNION
        SELECT {KEY_SQL} FROM arrived JOIN known USING ({KEY_SQL}) WHERE NOT ({_SAME});
    """)
