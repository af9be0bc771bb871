"""`harken score`: score the new and edited posts of some inputs into a store."""

import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain

from corpus.errors import UsageError
from corpus.reading.batch import Reject, Tally
from corpus.reading.inputs import expand
from corpus.reading.options import ReadOptions
from corpus.scratch import scratch
from corpus.store import runs
from corpus.store.appender import COMMIT_SECONDS
from corpus.store.known_files import KnownFiles
from corpus.store.predictions import Choice, chosen
from corpus.store.spool import Spool
from corpus.store.store import Store
from corpus.store.tables import REJECT
from jobs import intake
from jobs.model_choice import ModelChoice
from jobs.predict import predict
from jobs.terminal import account_lines


@dataclass(frozen=True)
class Summary(runs.Run):
    store: str
    models: list[Choice]
    predicted: int
    """Posts and authors to which a model gave a label in this run."""
    files_not_read: int
    """They are as they were, and their rows count as they did."""
    skips: dict[str, int]
    rejects: list[Reject]
    notes: list[str]

    def __str__(self) -> str:
        seconds = (self.finished_at - self.started_at).total_seconds()
        updated = f" ({self.updated:,} with new details)" if self.updated else ""
        models = " and ".join(f"{each.recipe} ({each.model})" for each in self.models)
        known = self.files_not_read
        lines = [
            f"Read {self.read:,} rows in {seconds:,.0f} s: {self.scored:,} scored, "
            f"{self.unchanged:,} unchanged{updated}, {self.skipped:,} skipped, "
            f"{self.rejected:,} rejected.",
            f"Labelled {self.predicted:,} with {models}." if models else "The store has no model.",
            *([f"Files unchanged, and not read again: {known:,}."] if known else []),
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
    models: Sequence[str] = (),
    max_rejected: int | None = None,
    reread: bool = False,
) -> Summary:
    """All input is read, and every model loaded, before the store changes at all."""
    started_at, files, store = datetime.now(UTC), expand(inputs), Store.find(location)
    if store is None:
        if not files:
            raise UsageError(f"There is no store at {location} to rescore. Name some INPUT.")
        Store.check_room(location)
    choice = ModelChoice.of(models, affect, store)
    options = options or ReadOptions()
    known = KnownFiles.of(store, files, options, reread)
    with scratch() as folder, ExitStack() as ray:
        arrival = intake.read(files, options, folder, known.tallies)
        origins = [file.store for file in files if file.store]
        done = intake.take_in(arrival.posts, location, choice.affect, ray, commit_seconds, origins)
        store, notes = done.store, choice.install(done.store)
        using = list(chosen(store).values())
        labellings = (partial(predict, store, each, ray, commit_seconds) for each in using)
        predicted = sum(map(store.despite_erasure, labellings))
        with Spool(folder / "refused.parquet", REJECT) as refused:
            for rows in done.plan.clashes.batches():
                refused.extend(rows)
            for reject in done.failed:
                refused.add(vars(reject))
        with Spool(folder / "earlier.parquet", REJECT) as earlier:
            for rows in known.rejects(store):
                earlier.extend(rows)
        tallies = _settled(arrival.tallies, done.plan.forgotten, refused)
        tally = sum((*tallies.values(), *known.tallies.values()), Tally())
        run = runs.Run(
            run=uuid.uuid4().hex,
            started_at=started_at,
            finished_at=datetime.now(UTC),
            read=tally.read,
            scored=done.scored,
            unchanged=tally.posts - done.scored,
            updated=done.updated,
            skipped=tally.skipped,
            rejected=tally.rejected,
            max_rejected=max_rejected,
            model_ids=[each.model for each in using],
        )
        rejected = arrival.rejected, refused, earlier
        runs.record(store, run, chain.from_iterable(each.batches() for each in rejected))
        if not done.failed:  # The encoder's fault may pass, so the next run tries those again.
            whole = tallies.keys() - arrival.with_companions
            known.remember(store, run, {name: tallies[name] for name in whole})
        store.compact()
        return Summary(
            **vars(run),
            store=location,
            models=using,
            predicted=predicted,
            files_not_read=len(known.tallies),
            skips=dict(tally.skips),
            rejects=intake.listed(*rejected),
            notes=notes + done.plan.notes + arrival.notes,
        )


def _settled(read: dict[str, Tally], forgotten: dict[str, int], refused: Spool) -> dict[str, Tally]:
    """Each file's tally, once the store has turned some of its posts away."""
    files = Counter(name for rows in refused.batches() for name in rows["file"].to_pylist())
    return {
        name: tally + Tally(-gone - files[name], Counter(forgotten=gone), files[name])
        for name, tally in read.items()
        for gone in [forgotten.get(name, 0)]
    }
