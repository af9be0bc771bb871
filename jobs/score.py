"""`harken score`: score the new and edited posts of some inputs into a store."""

import shlex
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from harken.corpus.batch import Reject, Tally
from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.corpus.io.spool import Spool
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store import runs
from harken.corpus.store.appender import COMMIT_SECONDS
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.format import REJECT
from harken.corpus.store.predictions import ChosenModel, chosen_models
from harken.corpus.store.store import Store
from harken.jobs.output.terminal import account_lines
from harken.jobs.scoring import intake
from harken.jobs.scoring.known_files import REPORTED, KnownFiles
from harken.jobs.scoring.predict import predict
from harken.jobs.scoring.store_models import ModelChoice


@dataclass(frozen=True)
class ScoreResult(runs.Run):
    store: str
    models: list[ChosenModel]
    predicted: int
    """Posts and authors to which a model gave a label in this run."""
    files_not_read: int
    """They are as they were. Their posts count as unchanged, and their other rows as skipped."""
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
            store = shlex.quote(self.store)
            lines.append(f"To list every rejected row: harken status --store {store} --rejects")
        if REPORTED in self.skips:
            lines.append("To list the rows that earlier runs rejected, run this with --reread.")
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
) -> ScoreResult:
    """All input is read, and every model loaded, before the store changes at all."""
    started_at, files, store = datetime.now(UTC), expand(inputs), Store.find(location)
    if store is None:
        if not files:
            raise UsageError(f"There is no store at {location} to rescore. Name some INPUT.")
        Store.check_room(location)
    Store.check_writable(location)
    choice = ModelChoice.of(models, affect, store)
    options = options or ReadOptions()
    with naming_damage(location), scratch() as folder, ExitStack() as ray:
        known = KnownFiles.of(store, files, options, reread)
        arrival = intake.read(files, options, folder, known.tallies)
        origins = [file.store for file in files if file.store]
        done = intake.take_in(arrival.posts, location, choice.affect, ray, commit_seconds, origins)
        store, notes = done.store, choice.install(done.store)
        using = list(chosen_models(store).values())
        labellings = (partial(predict, store, each, ray, commit_seconds) for each in using)
        predicted = sum(map(store.despite_erasure, labellings))
        clashes = done.plan.clashes
        with Spool(folder / "new-rejects.parquet", REJECT) as rejected:
            for rows in known.unreported(store, [arrival.rejected, clashes]):
                rejected.extend(rows)
            for reject in done.failed:
                rejected.add(vars(reject))

        turned_away = _by_file(clashes) + Counter(reject.file for reject in done.failed)
        tallies = _settled(arrival.tallies, done.plan.forgotten, turned_away, _by_file(rejected))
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
        unusable = [name for name, own in tallies.items() if _is_unusable(own)]
        runs.record(store, run, rejected.batches(), unusable)
        # The encoder's fault may pass, so the next run tries those posts again.
        again = arrival.with_companions | {reject.file for reject in done.failed}
        known.remember(store, run, tallies, again)
        store.compact()
        return ScoreResult(
            **vars(run),
            store=location,
            models=using,
            predicted=predicted,
            files_not_read=len(known.tallies),
            skips=dict(tally.skips),
            rejects=intake.listed(rejected),
            notes=notes + done.plan.notes + arrival.notes,
        )


def _by_file(rejected: Spool) -> Counter[str]:
    return Counter(name for rows in rejected.batches() for name in rows["file"].to_pylist())


def _settled(
    read: dict[str, Tally],
    forgotten: dict[str, int],
    turned_away: Counter[str],
    newly_rejected: Counter[str],
) -> dict[str, Tally]:
    """Correct each file's tally for what the store forgot, turned away, or reported before."""
    settled = {}
    for name, tally in read.items():
        gone = forgotten.get(name, 0)
        reported = tally.rejected + turned_away[name] - newly_rejected[name]
        settled[name] = Tally(
            posts=tally.posts - gone - turned_away[name],
            skips=tally.skips + Counter({"forgotten": gone, REPORTED: reported}),
            rejected=newly_rejected[name],
        )
    return settled


def _is_unusable(tally: Tally) -> bool:
    """A file gave no post, and not merely because a filter left its rows out."""
    return not tally.posts and tally.rejected > tally.skipped
