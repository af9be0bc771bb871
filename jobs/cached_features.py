"""Give posts the encoder's output: from a store that has it, or else computed once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corpus.errors import JobError
from corpus.reading.batch import READ, Batch
from corpus.schema import FEATURES, KEY_SQL, POST
from corpus.scratch import scratch
from corpus.store.database import Database, database, with_places
from corpus.store.plan import stage
from corpus.store.store import Store
from jobs import intake
from jobs.affect_choice import AffectChoice, recorded_description

_ROWS = 2048


@dataclass(frozen=True)
class Cache:
    """Features are found by text, so neither ids nor sources need to agree with a store's.

    Posts come as a Parquet file, with a `digest` beside their own columns.
    """

    choice: AffectChoice
    stores: Sequence[Store]
    keep: str | None
    """The user's store, for posts whose ids are new to it."""
    spare: str
    """A store for all other texts, each under its digest."""

    def fill(self, posts: Path, ray: ExitStack) -> int:
        """Encode the texts that no store has, and say how many they were."""
        encoded = 0
        for location in filter(None, (self.keep, self.spare)):
            with database() as db, scratch() as folder:
                rows = db.sql(self._lacking(db, posts, location)).to_arrow_reader(_ROWS)
                lacking = stage((Batch("", pa.table(b).cast(READ)) for b in rows), folder)[0]
                if lacking.rows:
                    done = intake.take_in(lacking, location, self.choice, ray)
                    encoded += done.scored
                    if done.failed:
                        raise JobError(
                            f"The encoder fails on {len(done.failed):,} of the posts. To find "
                            "them, run harken score on the same input."
                        )
        return encoded

    def joined(self, posts: Path) -> Iterator[pa.Table]:
        """The posts with their features, in no set order."""
        with database() as db:
            db.read_parquet(str(posts)).create_view("posts")
            db.execute("CREATE TABLE waiting AS SELECT DISTINCT digest FROM posts")
            for store in self._stores():
                db.register("stored", store.dataset("posts"))
                db.execute(f"""
                    CREATE OR REPLACE TABLE found AS
                    SELECT DISTINCT ON (digest) digest, {KEY_SQL}, revision
                    FROM stored SEMI JOIN waiting USING (digest)
                    ORDER BY digest, {KEY_SQL}, revision;
                    DELETE FROM waiting WHERE digest IN (SELECT digest FROM found);
                """)
                query = f"""
                    SELECT posts.*, {", ".join(FEATURES.names)}
                    FROM (FROM stored SEMI JOIN found USING ({KEY_SQL}, revision))
                    JOIN posts USING (digest)
                """
                yield from map(pa.table, db.sql(query).to_arrow_reader(_ROWS))

    def _stores(self) -> list[Store]:
        """Those that the user reads from first, so that a text's features never change."""
        named = (Store.find(location) for location in (self.keep, self.spare) if location)
        found = {store.location: store for store in (*self.stores, *filter(None, named))}
        own = self.choice.description.fingerprint
        return [each for each in found.values() if recorded_description(each).fingerprint == own]

    def _lacking(self, db: Database, posts: Path, location: str) -> str:
        db.read_parquet(str(posts)).create_view("posts")
        db.execute(f"CREATE TABLE lacking AS SELECT DISTINCT {KEY_SQL}, digest FROM posts")
        for store in self._stores():
            db.register("stored", store.dataset("posts"))
            db.execute("""
                DELETE FROM lacking
                WHERE digest IN (SELECT digest FROM stored SEMI JOIN lacking USING (digest))
            """)
        own, one_of_each = dict(zip(POST.names, POST.names, strict=True)), KEY_SQL
        if location == self.spare:
            own = dict.fromkeys(own, "NULL") | {
                name: name for name in ("title", "text", "metadata")
            }
            own |= {"source": "'text'", "kind": "'text'", "id": "digest"}
            one_of_each = "digest"
        elif kept := Store.find(location):
            # A training text must never pass for the edit of a stored post.
            db.register("stored", kept.dataset("posts"))
            db.execute(f"""
                DELETE FROM lacking WHERE ({KEY_SQL}) IN (
                    SELECT ({KEY_SQL}) FROM stored SEMI JOIN lacking USING ({KEY_SQL})
                )
            """)
        return f"""
            SELECT {", ".join(f"{value} AS {name}" for name, value in own.items())},
                0 AS line, NULL::VARCHAR[] AS extra
            FROM posts SEMI JOIN (
                SELECT DISTINCT ON ({one_of_each}) * FROM lacking ORDER BY ALL
            ) USING ({KEY_SQL}, digest)
            ORDER BY digest
        """


def with_features(
    posts: pa.Table, stores: Sequence[Store], keep: str | None, choice: AffectChoice, ray: ExitStack
) -> tuple[pa.Table, int]:
    """For posts in memory: the same with their features, and how many texts were encoded."""
    with scratch() as folder:
        cache, path = Cache(choice, stores, keep, str(folder / "spare")), folder / "posts.parquet"
        pq.write_table(with_places(posts), path)
        encoded = cache.fill(path, ray)
        return pa.concat_tables(cache.joined(path)).sort_by("place").drop_columns("place"), encoded
