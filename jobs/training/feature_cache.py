"""Give training posts the encoder's output: from a store that has it, or else computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from harken.corpus.batch import Reject
from harken.corpus.errors import JobError
from harken.corpus.io import BATCH_ROWS
from harken.corpus.io.database import Database, count_of, database, with_places
from harken.corpus.io.scratch import scratch
from harken.corpus.io.spool import Spool
from harken.corpus.schema import FEATURES, in_memory
from harken.corpus.store import tombstones
from harken.corpus.store.appender import Appender
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.delta import Table
from harken.corpus.store.format import CACHED, FEATURE_CACHE
from harken.corpus.store.retry import retry_if_stale
from harken.corpus.store.store import Store
from harken.jobs.runtime.session import Session
from harken.jobs.scoring import intake
from harken.jobs.scoring.affect_choice import AffectChoice, recorded_description
from harken.jobs.training.labelled import Dataset

_TO_ENCODE = pa.schema(
    [
        *map(CACHED.field, ("digest", "author_marks")),
        *((name, pa.string()) for name in ("title", "text", "file")),
        ("line", pa.int64()),
    ]
)
_FORGOTTEN_MEANWHILE = "harken forget changed a store while this job read it. Run the job again."


@dataclass(frozen=True)
class Cache:
    """The places where features are looked for, and where new ones go.

    They are found by text, so neither ids nor sources need to agree with a store's.
    Posts come as a Parquet file, with a `digest` beside their own columns.
    """

    choice: AffectChoice
    stores: Sequence[Store]
    keep: str | None
    """The user's store. New features go to its cache, and never among its posts."""
    spare: str
    """Where new features go if the user names no store."""

    def fill(self, posts: Path, session: Session) -> int:
        """Encode the texts that no store has, and say how many they were."""
        if self.keep and not Store.exists(self.keep):
            self.choice.create_store(self.keep)
        kept = self._kept()
        forgotten = tombstones.count(kept) if kept else 0
        failed: list[Reject] = []
        with scratch() as folder:
            lacking = self._lacking(posts, kept, folder / "lacking.parquet")
            if not lacking.rows:
                return 0
            if kept:
                Store.check_writable(kept.name)
            table = kept.table(FEATURE_CACHE) if kept else self._spare()
            appender = Appender(partial(_append, table, kept, forgotten))
            appender.drain(intake.encoded(lacking, self.choice, session, failed))
        table.compact()
        if failed:
            raise JobError(
                f"The encoder fails on {len(failed):,} of the posts. To find them, run harken "
                "score on the same input."
            )
        return appender.rows

    def joined(self, posts: Path) -> Iterator[pa.Table]:
        """Give the posts with their features, in no set order. `fill` must have run."""
        with naming_damage(*self._names()), database() as db:
            db.read_parquet(str(posts)).create_view("posts")
            db.execute("CREATE TABLE waiting AS SELECT DISTINCT digest FROM posts")
            for dataset in self._datasets():
                yield from _joined_with(db, dataset, posts="posts", waiting="waiting")
            if count_of(db, "SELECT count(*) FROM waiting"):
                raise JobError(_FORGOTTEN_MEANWHILE)

    def _kept(self) -> Store | None:
        if self.keep is None:
            return None
        store = Store.open(self.keep)
        self.choice.refuse_another(store)
        return store

    def _spare(self) -> Table:
        Table.create(self.spare, CACHED, {})
        return Table(self.spare, CACHED)

    def _names(self) -> list[str]:
        return [store.name for store in self.stores]

    def _datasets(self) -> Iterator[ds.Dataset]:
        """Give each table that may have features, always in the same order."""
        kept = self._kept()
        stores = {store.location: store for store in (*self.stores, kept) if store}
        for store in stores.values():
            if recorded_description(store).fingerprint == self.choice.description.fingerprint:
                yield store.dataset("posts")
                if store.has_feature_cache:
                    yield store.dataset(FEATURE_CACHE)
        if kept is None:
            yield self._spare().dataset()

    def _lacking(self, posts: Path, kept: Store | None, out: Path) -> Spool:
        """Write each text that has no features yet, once, with the marks of its authors."""
        marks = tombstones.author_marks(kept) if kept else "[]::VARCHAR[]"
        with naming_damage(*self._names()), database() as db, Spool(out, _TO_ENCODE) as lacking:
            db.read_parquet(str(posts)).create_view("posts")
            is_forgotten = tombstones.attach_tombstones(db, kept) if kept else "false"
            if count_of(db, f"SELECT count(*) FROM posts WHERE {is_forgotten}"):
                raise JobError(_FORGOTTEN_MEANWHILE)
            db.execute("CREATE TABLE lacking AS SELECT DISTINCT digest FROM posts")
            for dataset in self._datasets():
                db.register("stored", dataset)
                db.execute("""
                    DELETE FROM lacking
                    WHERE digest IN (SELECT digest FROM stored SEMI JOIN lacking USING (digest))
                """)
            query = f"""
                SELECT digest, list_distinct(flatten(list({marks}))) AS author_marks,
                    any_value(title) AS title, any_value(text) AS text, '' AS file, 0 AS line
                FROM posts SEMI JOIN lacking USING (digest)
                GROUP BY digest ORDER BY digest
            """
            for batch in db.sql(query).to_arrow_reader(BATCH_ROWS):
                lacking.extend(pa.table(batch))
        return lacking


def cache_for(
    dataset: Dataset,
    session: Session,
    *,
    affect: AffectChoice | None = None,
    stores: Sequence[Store] | None = None,
    spare: str | None = None,
) -> Cache:
    """Make the cache of a training job, by default with its own affect model and stores.

    Without `--store`, new features go to a table whose name begins with `spare`, if it is given.
    """
    affect = affect or dataset.affect
    spare = spare or str(session.scratch() / "features-")
    return Cache(
        choice=affect,
        stores=dataset.stores if stores is None else stores,
        keep=dataset.options.store,
        spare=spare + affect.description.fingerprint,
    )


def with_features(posts: pa.Table, cache: Cache, session: Session) -> tuple[pa.Table, int]:
    """Add their features to posts in memory, and say how many texts were encoded."""
    with scratch() as folder:
        path = folder / "posts.parquet"
        pq.write_table(with_places(posts), path)
        encoded = cache.fill(path, session)
        joined = in_memory(cache.joined(path))
    return joined.sort_by("place").drop_columns("place"), encoded


def _joined_with(db: Database, dataset: ds.Dataset, posts: str, waiting: str) -> Iterator[pa.Table]:
    """Give the `posts` whose digest is `waiting` and in the dataset, and strike them off."""
    db.register("stored", dataset)
    db.execute(f"""
        CREATE OR REPLACE TABLE found AS
        SELECT digest, count(*) AS copies FROM stored SEMI JOIN {waiting} USING (digest)
        GROUP BY digest;
        DELETE FROM {waiting} WHERE digest IN (SELECT digest FROM found);
    """)
    if not count_of(db, "SELECT count(*) FROM found"):
        return

    features = ", ".join(FEATURES.names)
    once = "FROM stored SEMI JOIN (FROM found WHERE copies = 1) USING (digest)"
    # Only these are sorted, so that the same one of their copies is taken in every run.
    repeated = f"""
        SELECT DISTINCT ON (digest) digest, {features}
        FROM stored SEMI JOIN (FROM found WHERE copies > 1) USING (digest)
        ORDER BY digest, embeddings
    """
    for rows in (once, repeated):
        query = f"""
            SELECT {posts}.*, {features}
            FROM (SELECT digest, {features} FROM ({rows})) JOIN {posts} USING (digest)
        """
        yield from map(pa.table, db.sql(query).to_arrow_reader(BATCH_ROWS))


def _append(table: Table, store: Store | None, forgotten: int, rows: pa.Table) -> None:
    """Commit features, unless the store has forgotten someone since the job read their posts."""

    def attempt() -> None:
        if store and tombstones.count(store) != forgotten:
            raise JobError(_FORGOTTEN_MEANWHILE)
        table.append(rows)

    retry_if_stale(attempt)
