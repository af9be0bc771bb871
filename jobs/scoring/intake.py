"""Read inputs to disk, and bring a store's posts and features up to date with them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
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
from harken.corpus.store.appender import Appender
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.plan import Plan, make_plan, stage
from harken.corpus.store.retry import retry_if_stale
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import inherit, skip_forgotten
from harken.jobs.output.terminal import LISTED_REJECTS, progress
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.scoring.encode import needs_actors, score_posts


@dataclass(frozen=True)
class Arrival:
    """The posts and the rejected rows of some inputs, on disk."""

    posts: Spool
    rejected: Spool
    tallies: dict[str, Tally]
    """The counts of each file."""
    notes: list[str]
    with_companions: set[str]
    """The files whose posts also depend on a file beside them."""

    @property
    def tally(self) -> Tally:
        """The counts of all the files together."""
        return sum(self.tallies.values(), Tally())


@dataclass(frozen=True)
class Intake:
    """What a run added to a store."""

    plan: Plan
    scored: int
    updated: int
    failed: list[Reject]
    """Posts on which the encoder fails."""


def read(
    files: Sequence[InputFile],
    options: ReadOptions,
    folder: Path,
    *,
    known: Collection[str] = (),
    forgotten_by: Sequence[Store] = (),
) -> Arrival:
    """Read the files into `folder`, but for `known` files and for what some stores forgot."""
    reader = Reader(options)
    tallies: dict[str, Tally] = defaultdict(Tally)
    batches = reader.read(files, known) if files else iter(())
    for store in forgotten_by:
        batches = skip_forgotten(batches, store)

    def counted() -> Iterator[Batch]:
        stores = (file.store.name for file in files if file.store)
        with naming_damage(*stores), progress("Reading", "rows") as show:
            done = 0
            for batch in batches:
                tallies[batch.file].add(batch)
                done += len(batch.posts) + batch.skipped.total() + len(batch.rejected)
                show(done)
                yield batch

    posts, rejected = stage(counted(), folder)
    return Arrival(posts, rejected, tallies, reader.remarks(), reader.with_companions)


def listed(rejected: Spool) -> list[Reject]:
    """Read as many of the rejected rows as a summary lists."""
    rows = (row for table in rejected.batches() for row in table.to_pylist())
    return [Reject(**row) for row in islice(rows, LISTED_REJECTS)]


def open_or_create(
    location: str, choice: AffectChoice, posts: Spool, origins: Sequence[Store], session: Session
) -> Store:
    """Open the store, or make it once the model has loaded and any Ray that it needs is reached.

    A new store forgets what the stores among its first inputs, its `origins`, have forgotten.
    """
    store = Store.find(location)
    if store is None:
        if posts.rows:
            with progress("Starting", "posts"):
                _ = choice.model
                if needs_actors(posts, session):
                    session.ray()
        store = choice.create_store(location)
        for origin in origins:
            inherit(store, origin)
    choice.refuse_another(store)  # Another run may have made the store first.
    return store


def take_in(
    posts: Spool, store: Store, choice: AffectChoice, session: Session, commit_seconds: float
) -> Intake:
    """Score the posts that are new to the store or edited, and commit them as they come."""
    scored = Appender(store.append, commit_seconds)
    updated = Appender(store.append, commit_seconds)

    def attempt() -> Intake:
        plan = store.despite_erasure(partial(make_plan, posts, store))
        failed: list[Reject] = []
        if plan.unscored.rows:
            scored.drain(encoded(plan.unscored, choice, session, failed))
        updated.drain(plan.updated.batches())
        return Intake(plan, scored.rows, updated.rows, failed)

    # If another run has written meanwhile, perhaps these very posts, the plan is made again.
    return retry_if_stale(attempt, progress=lambda: scored.rows + updated.rows)


def encoded(
    posts: Spool, choice: AffectChoice, session: Session, failed: list[Reject]
) -> Iterator[pa.Table]:
    """Give the posts with their features, and add those on which the encoder fails to `failed`."""
    results = closing(score_posts(posts, choice, session))
    with progress("Scoring", "posts", posts.rows) as show, results as batches:
        done = 0
        for rows, rejects in batches:
            failed += rejects
            done += len(rows) + len(rejects)
            show(done)
            if len(rows):
                yield rows
