"""Record each finished run in the store: its counts, and the rows that it rejected."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.batch import Reject
from harken.corpus.store.appender import Appender
from harken.corpus.store.format import REJECT, RUNS
from harken.corpus.store.store import Store

_UNUSABLE = "every row was rejected"


@dataclass(frozen=True)
class Run:
    """A finished run, in which `read` is the sum of scored, unchanged, skipped and rejected."""

    run: str
    started_at: datetime
    finished_at: datetime
    read: int
    scored: int
    unchanged: int
    updated: int
    """The number of unchanged posts whose votes, label or other details were brought up to date."""
    skipped: int
    rejected: int
    """The number of rows newly rejected. One that an earlier run has reported counts as skipped."""
    max_rejected: int | None
    model_ids: list[str]
    """The fingerprints of the models that the store used."""

    @property
    def is_within_limit(self) -> bool:
        """Whether the run rejected no more rows than it was allowed to."""
        return self.max_rejected is None or self.rejected <= self.max_rejected


def record(store: Store, run: Run, rejects: Iterable[pa.Table], unusable: Iterable[str]) -> None:
    """Record a finished run, its rejected rows, and the files of which it could use no row."""
    whole_files = [{"file": name, "line": None, "reason": _UNUSABLE} for name in unusable]
    tables = filter(len, chain(rejects, [pa.Table.from_pylist(whole_files, REJECT)]))
    tagged = (table.append_column("run", pa.repeat(run.run, len(table))) for table in tables)
    Appender(store.table("rejects").extend).drain(tagged)

    runs = store.table("runs")
    runs.note_versions(store.versions())
    runs.extend(pa.Table.from_pylist([asdict(run)], RUNS))


def history(store: Store) -> list[Run]:
    """List the finished runs, oldest first."""
    rows = store.dataset("runs").to_table().sort_by("finished_at")
    return [Run(**row) for row in rows.to_pylist()]


def last_with_news(runs: Sequence[Run]) -> Run | None:
    """Find the last run that scored or rejected a row. A repeat that finds nothing hides none."""
    return next((run for run in reversed(runs) if run.scored or run.rejected), None)


def rejects_of(store: Store, run: Run) -> Iterator[Reject]:
    """Yield the rows that this run rejected."""
    wanted = (pc.field("run") == run.run) & pc.field("line").is_valid()
    for batch in store.dataset("rejects").to_batches(columns=REJECT.names, filter=wanted):
        yield from (Reject(**row) for row in batch.to_pylist())


def unusable_files(store: Store, run: Run) -> list[str]:
    """Name the files of which this run rejected every row."""
    wanted = (pc.field("run") == run.run) & pc.field("line").is_null()
    return sorted(store.dataset("rejects").to_table(["file"], filter=wanted)["file"].to_pylist())
