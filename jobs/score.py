"""`harken score`: score the new and edited posts of some inputs into a store."""

import shlex
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial

from harken.corpus.batch import Reject, Tally
from harken.corpus.errors import UsageError
from harken.corpus.io.spool import Spool
from harken.corpus.reading.inputs import Inputs, expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store import runs
from harken.corpus.store.appender import COMMIT_SECONDS
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.format import REJECT
from harken.corpus.store.predictions import ChosenModel, chosen_models
from harken.corpus.store.store import Store
from harken.jobs.output.terminal import account_lines
from harken.jobs.runtime.resources import Placement
from harken.jobs.runtime.session import Session
from harken.jobs.scoring import intake
from harken.jobs.scoring.known_files import REPORTED, KnownFiles
from harken.jobs.scoring.predict import predict
from harken.jobs.scoring.store_models import ModelChoice


@dataclass(frozen=True)
class ScoreResult(runs.Run):
    """A run as the store records it, and what else its user should know."""

    store: str
    models: list[ChosenModel]
    predicted: int
    """Posts and authors to which a model gave a label in this run."""
    files_not_read: int
    """Files that have not changed. Their posts count as unchanged, and other rows as skipped."""
    skips: dict[str, int]
    rejects: list[Reject]
    notes: list[str]

    def __str__(self) -> str:
        seconds = (self.finished_at - self.started_at).total_seconds()
        updated = f" ({self.updated:,} with new details)" if self.updated else ""
        models = " and ".join(f"{model.recipe} ({model.model})" for model in self.models)
        lines = [
            f"Read {self.read:,} rows in {seconds:,.0f} s: {self.scored:,} scored, "
            f"{self.unchanged:,} unchanged{updated}, {self.skipped:,} skipped, "
            f"{self.rejected:,} rejected.",
            f"Labelled {self.predicted:,} with {models}." if models else "The store has no model.",
        ]
        if self.files_not_read:
            lines.append(f"Files unchanged, and not read again: {self.files_not_read:,}.")
        lines += account_lines(self.skips, self.rejects, self.rejected, self.notes)
        if self.rejected:
            store = shlex.quote(self.store)
            lines.append(f"To list every rejected row: harken status --store {store} --rejects")
        if REPORTED in self.skips:
            lines.append("To list the rows that earlier runs rejected, run this with --reread.")
        return "\n".join(lines)


def score(
    inputs: Inputs,
    store: str,
    *,
    reading: ReadOptions | None = None,
    affect: str | None = None,
    models: Sequence[str] = (),
    commit_seconds: float = COMMIT_SECONDS,
    max_rejected: int | None = None,
    reread: bool = False,
    placement: Placement | None = None,
) -> ScoreResult:
    """Score the inputs' new and edited posts into the store, and label them with its models.

    All input is read, and every model loaded, before the store changes at all.
    """
    started_at = datetime.now(UTC)
    reading = reading or ReadOptions()
    with Session(placement) as session, naming_damage(store):
        files = expand(inputs)
        existing = _existing_store(store, has_input=bool(files))
        choice = ModelChoice.of(models, affect, existing)
        known = KnownFiles.of(existing, files, reading, reread)
        arrival = intake.read(files, reading, session.scratch(), known=known.tallies)

        origins = [file.store for file in files if file.store]
        opened = intake.open_or_create(store, choice.affect, arrival.posts, origins, session)
        done = intake.take_in(arrival.posts, opened, choice.affect, session, commit_seconds)
        notes = choice.install(opened)
        in_use = list(chosen_models(opened).values())
        predicted = sum(
            opened.despite_erasure(partial(predict, opened, model, session, commit_seconds))
            for model in in_use
        )

        with Spool(session.scratch() / "rejected.parquet", REJECT) as rejected:
            for rows in known.unreported(opened, [arrival.rejected, done.plan.clashes]):
                rejected.extend(rows)
            for reject in done.failed:
                rejected.add(asdict(reject))
        tallies = _settled(arrival.tallies, done, rejected)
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
            model_ids=[model.model for model in in_use],
        )
        unusable = [name for name in tallies if _is_unusable(tallies[name])]
        runs.record(opened, run, rejected.batches(), unusable)
        # The encoder's fault may pass, so the next run tries those posts again.
        again = arrival.with_companions | {reject.file for reject in done.failed}
        known.remember(opened, run, tallies, again)
        opened.compact()
        return ScoreResult(
            **asdict(run),
            store=store,
            models=in_use,
            predicted=predicted,
            files_not_read=len(known.tallies),
            skips=dict(tally.skips),
            rejects=intake.listed(rejected),
            notes=notes + done.plan.notes + arrival.notes,
        )


def _existing_store(location: str, *, has_input: bool) -> Store | None:
    """Open the store if there is one, and refuse a place that the run could not write to."""
    store = Store.find(location)
    if store is None:
        if not has_input:
            raise UsageError(f"There is no store at {location} to rescore. Name some INPUT.")
        Store.check_room(location)
    Store.check_writable(location)
    return store


def _by_file(rejected: Spool) -> Counter[str]:
    return Counter(name for rows in rejected.batches() for name in rows["file"].to_pylist())


def _settled(read: dict[str, Tally], done: intake.Intake, rejected: Spool) -> dict[str, Tally]:
    """Correct each file's tally for what the store forgot, turned away, or reported before."""
    turned_away = _by_file(done.plan.clashes) + Counter(reject.file for reject in done.failed)
    newly_rejected = _by_file(rejected)
    settled = {}
    for name, tally in read.items():
        gone = done.plan.forgotten.get(name, 0)
        reported = tally.rejected + turned_away[name] - newly_rejected[name]
        settled[name] = Tally(
            posts=tally.posts - gone - turned_away[name],
            skips=tally.skips + Counter({"forgotten": gone, REPORTED: reported}),
            rejected=newly_rejected[name],
        )
    return settled


def _is_unusable(tally: Tally) -> bool:
    """Say whether a file gave no post, and not merely because a filter left its rows out."""
    return not tally.posts and tally.rejected > tally.skipped
