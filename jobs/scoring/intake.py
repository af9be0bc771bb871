"""Read inputs to disk, and bring a store's posts and features up to date with them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa

from harken.corpus.batch import Batch, Reject, Tally
from harken.corpus.io.spool import Spool
from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.reader import Reader
from harken.corpus.store.appender import COMMIT_SECONDS, Appender
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.plan import Plan, make_plan, stage
from harken.corpus.store.retry import StaleSnapshotError
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import inherit, skip_forgotten
from harken.jobs.output.terminal import LISTED_REJECTS, progress
from harken.jobs.runtime.connection import connected
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.scoring.encode import needs_pool, score_posts


@dataclass(frozen=True)
class Arrival:
    posts: Spool
    rejected: Spool
    tallies: dict[str, Tally]
    """By file."""
    notes: list[str]
    with_companions: set[str]

    @property
    def tally(self) -> Tally:
        return sum(self.tallies.values(), Tally())


@dataclass(frozen=True)
class Intake:
    store: Store
    plan: Plan
    scored: int
    updated: int
    failed: list[Reject]
    """Posts on which the encoder fails."""


def read(
    files: Sequence[InputFile],
    options: ReadOptions,
    folder: Path,
    known: Collection[str] = (),
    forgotten_by: Sequence[Store] = (),
) -> Arrival:
    """Read the files into `folder`, but for `known` files and for what some stores forgot."""
    reader, tallies = Reader(options), defaultdict[str, Tally](Tally)

    batches = reader.read(files, known) if files else iter(())
    for store in forgotten_by:
        batches = skip_forgotten(batches, store)

    def counted() -> Iterator[Batch]:
        stores = (file.store.name for file in files if file.store)
        with naming_damage(*stores), progress("Reading", "rows") as show:
            done = 0
            for batch in batches:
                tallies[batch.file].add(batch)
                show(done := done + len(batch.posts) + batch.skipped.total() + len(batch.rejected))
                yield batch

    return Arrival(*stage(counted(), folder), tallies, reader.remarks(), reader.with_companions)


def listed(rejected: Spool) -> list[Reject]:
    rows = (row for table in rejected.batches() for row in table.to_pylist())
    return [Reject(**row) for row in islice(rows, LISTED_REJECTS)]


def take_in(
    posts: Spool,
    location: str,
    choice: AffectChoice,
    ray: ExitStack,
    commit_seconds: float = COMMIT_SECONDS,
    origins: Sequence[Store] = (),
) -> Intake:
    """A new store is made only once the model has loaded and any Ray that it needs is reached.

    It forgets what the stores among its first inputs, its `origins`, have forgotten.
    """
    if (store := Store.find(location)) is None:
        if posts.rows:
            with progress("Starting", "posts"):
                _ = choice.model
                if needs_pool(posts):
                    ray.enter_context(connected())
        store = choice.create_store(location)
        for origin in origins:
            inherit(store, origin)
    choice.refuse_another(store)  # Another run may have made the store first.
    scored, updated = Appender(store.append, commit_seconds), Appender(store.append, commit_seconds)
    while True:
        plan, failed = store.despite_erasure(partial(make_plan, posts, store)), list[Reject]()
        try:
            if plan.unscored.rows:
                scored.drain(encoded(plan.unscored, choice, ray, failed))
            updated.drain(plan.updated.batches())
        except StaleSnapshotError:
            continue  # Another run has written, perhaps these very posts. Plan again.
        return Intake(store, plan, scored.rows, updated.rows, failed)


def encoded(
    posts: Spool, choice: AffectChoice, ray: ExitStack, failed: list[Reject]
) -> Iterator[pa.Table]:
    """Give the posts with their features, and add those on which the encoder fails to `failed`."""
    with progress("Scoring", "posts", posts.rows) as show:
        done = 0
        for rows, rejects in score_posts(posts, choice.model, ray):
            failed += rejects
            show(done := done + len(rows) + len(rejects))
            if len(rows):
                yield rows
