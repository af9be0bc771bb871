"""Read what `--unlabeled` and `--exclude` name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import Inputs, expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.store import Store
from harken.jobs.output.account import Account
from harken.jobs.runtime.session import Session
from harken.jobs.scoring import intake
from harken.jobs.training.labelled import Dataset
from harken.jobs.training.options import SelfTrainingOptions


@dataclass(frozen=True)
class UnlabelledInput:
    """Parquet files of the unlabelled posts and of the posts to exclude."""

    posts: Path
    excluded: Path
    stores: list[Store]
    """The stores that any of the job's posts came from."""


def read_unlabelled(
    inputs: Inputs,
    exclude: Sequence[str],
    reading: ReadOptions,
    account: Account,
    session: Session,
) -> UnlabelledInput:
    """Read both into the session's folders, and add the unlabelled rows to the account."""
    files = expand(inputs)
    arrival = intake.read(files, reading, session.scratch())
    account.add_input(arrival.tally, intake.listed(arrival.rejected), arrival.notes)

    excluded = intake.read(expand(exclude), _unfiltered(reading), session.scratch())
    if excluded.rejected.rows:
        first = intake.listed(excluded.rejected)[0]
        raise UsageError(f"--exclude must be read whole, but {first}.")
    if excluded.tally.skipped:
        account.notes.append(
            f"{excluded.tally.skipped:,} rows of --exclude are no posts, and so exclude nobody's "
            "other posts"
        )
    stores = [file.store for file in files if file.store]
    return UnlabelledInput(arrival.posts.path, excluded.posts.path, stores)


def read_beside(
    dataset: Dataset, options: SelfTrainingOptions, session: Session
) -> UnlabelledInput:
    """Read the unlabelled posts that go with a labelled dataset."""
    reading = _unfiltered(dataset.reading)
    inputs = options.unlabeled or []
    given = read_unlabelled(inputs, options.exclude or [], reading, dataset.account, session)
    return replace(given, stores=[*dataset.stores, *given.stores])


def eligibility_note(posts: int, left_out: dict[str, int]) -> str:
    """Say how many unlabelled posts can be used, and why the others cannot."""
    note = f"the pool has {posts:,} posts"
    if left_out:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
        note += f", and leaves out: {reasons}"
    return note


def _unfiltered(reading: ReadOptions) -> ReadOptions:
    """Keep the options that say how to read. Those that narrow INPUT hold for it alone."""
    return ReadOptions(
        columns={field: name for field, name in reading.columns.items() if field != "label"},
        source=reading.source,
        site=reading.site,
        encoding=reading.encoding,
        date_order=reading.date_order,
        private=reading.private,
    )
