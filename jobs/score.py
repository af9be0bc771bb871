"""`harken score`: score the new and edited posts of some inputs into a store."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from typing import TYPE_CHECKING

import pyarrow as pa

from corpus.reading.batch import Batch, Reject, Tally
from corpus.reading.inputs import InputFile, expand
from corpus.reading.options import ReadOptions
from corpus.reading.reader import Reader
from corpus.scratch import scratch
from corpus.store import runs
from corpus.store.appender import COMMIT_SECONDS, Appender
from corpus.store.plan import Plan, make_plan, stage
from corpus.store.store import StaleSnapshotError, Store
from jobs.affect_choice import AffectChoice
from jobs.cluster import connected
from jobs.terminal import LISTED_REJECTS, account_lines, progress

if TYPE_CHECKING:
    from featurize.affect import AffectModel


@dataclass(frozen=True)
class Summary(runs.Run):
    store: str
    skips: dict[str, int]
    rejects: list[Reject]
    notes: list[str]

    def __str__(self) -> str:
        seconds = (self.finished_at - self.started_at).total_seconds()
        updated = f" ({self.updated:,} with new details)" if self.updated else ""
        lines = [
            f"Read {self.read:,} rows in {seconds:,.0f} s: {self.scored:,} scored, "
            f"{self.unchanged:,} unchanged{updated}, {self.skipped:,} skipped, "
            f"{self.rejected:,} rejected.",
            *account_lines(self.skips, self.rejects, self.rejected, self.notes),
        ]
        if self.rejected:
            lines.append(
                f"To list every rejected row: harken status --store {self.store} --rejects"
            )
        return "\n".join(lines)


def score(
    inputs: Sequence[str],
    location: str,
    affect: str | None = None,
    options: ReadOptions | None = None,
    commit_seconds: float = COMMIT_SECONDS,
) -> Summary:
    """All input is read, the model loaded and Ray reached before the store changes at all."""
    started_at, files, store = datetime.now(UTC), expand(inputs), Store.find(location)
    if store is None:
        Store.check_room(location)
    choice = AffectChoice.of(affect, store)
    reader, tally = Reader(options or ReadOptions()), Tally()
    with scratch() as folder, ExitStack() as ray:
        arrived, rejected = stage(_counted(reader, files, tally), folder)
        if store is None:
            with progress("Scoring", "posts", arrived.rows):
                if arrived.rows:
                    _start(choice, ray)
                store = choice.create_store(location)
        scored, updated = Appender(store, commit_seconds), Appender(store, commit_seconds)
        while True:
            plan = make_plan(arrived, store)
            try:
                if plan.unscored.rows:
                    scored.drain(_scored(plan, choice, ray))
                updated.drain(plan.updated.batches())
                break
            except StaleSnapshotError:
                continue  # Another run has written, perhaps these very posts. Plan again.
        run = runs.Run(
            run=uuid.uuid4().hex,
            started_at=started_at,
            finished_at=datetime.now(UTC),
            read=tally.read,
            scored=scored.rows,
            unchanged=tally.posts - scored.rows - plan.clashes.rows,
            updated=updated.rows,
            skipped=tally.skipped,
            rejected=tally.rejected + plan.clashes.rows,
        )
        runs.record(store, run, chain(rejected.batches(), plan.clashes.batches()))
        rows = (r for t in chain(rejected.batches(), plan.clashes.batches()) for r in t.to_pylist())
        rejects = [Reject(**row) for row in islice(rows, LISTED_REJECTS)]
    return Summary(
        **vars(run),
        store=location,
        skips=dict(tally.skips),
        rejects=rejects,
        notes=plan.notes + reader.remarks(),
    )


def _counted(reader: Reader, files: list[InputFile], tally: Tally) -> Iterator[Batch]:
    with progress("Reading", "rows") as show:
        for batch in reader.read(files):
            tally.add(batch)
            show(tally.read)
            yield batch


def _start(choice: AffectChoice, ray: ExitStack) -> "AffectModel":
    """Load the model and reach Ray. Either can fail for a reason that the user must mend."""
    model = choice.model
    ray.enter_context(connected())
    return model


def _scored(plan: Plan, choice: AffectChoice, ray: ExitStack) -> Iterator[pa.Table]:
    with progress("Scoring", "posts", plan.unscored.rows) as show:
        model = _start(choice, ray)
        from jobs.pool import score_posts

        done = 0
        for rows in score_posts(plan.unscored, model):
            done += rows.num_rows
            show(done)
            yield rows
