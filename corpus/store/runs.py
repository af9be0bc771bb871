"""The store's record of each finished run: its counts, and the rows that it rejected."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from corpus.reading.batch import Reject
from corpus.store.appender import Appender
from corpus.store.store import Store
from corpus.store.tables import REJECT, RUNS


@dataclass(frozen=True)
class Run:
    """`read` is the sum of `scored`, `unchanged`, `skipped` and `rejected`."""

    run: str
    started_at: datetime
    finished_at: datetime
    read: int
    scored: int
    unchanged: int
    updated: int
    """Those of the unchanged whose votes, label or other details were brought up to date."""
    skipped: int
    rejected: int
    max_rejected: int | None
    model_ids: list[str]
    """The fingerprints of the models that the store used."""

    @property
    def went_well(self) -> bool:
        """Unless more rows were rejected than were allowed or, with no limit given, all were."""
        return self.rejected <= (
            max(self.read - 1, 0) if self.max_rejected is None else self.max_rejected
        )


def record(store: Store, run: Run, rejects: Iterable[pa.Table]) -> None:
    tagged = (table.append_column("run", pa.repeat(run.run, len(table))) for table in rejects)
    Appender(store.table("rejects").extend).drain(tagged)
    store.table("runs").extend(pa.Table.from_pylist([asdict(run)], RUNS))


def history(store: Store) -> list[Run]:
    """Oldest first."""
    rows = store.dataset("runs").to_table().sort_by("finished_at")
    return [Run(**row) for row in rows.to_pylist()]


def rejects_of(store: Store, run: Run) -> Iterator[Reject]:
    rows = store.dataset("rejects")
    for batch in rows.to_batches(columns=REJECT.names, filter=pc.field("run") == run.run):
        yield from (Reject(**row) for row in batch.to_pylist())
