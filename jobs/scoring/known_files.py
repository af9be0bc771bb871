"""Remember the files that a store has taken in, so that no night reads or reports them again."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from harken.corpus import VERSION
from harken.corpus.batch import Tally
from harken.corpus.io import BATCH_ROWS
from harken.corpus.io.database import database
from harken.corpus.io.locations import absolute
from harken.corpus.io.spool import Spool
from harken.corpus.io.sql import arrow_view
from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store import tombstones
from harken.corpus.store.format import FILES
from harken.corpus.store.runs import Run
from harken.corpus.store.store import Store

REPORTED = "rejected in an earlier run"
"""The reason for skipping a row whose rejection was reported before."""


@dataclass(frozen=True)
class KnownFiles:
    """What a store already knows of a run's input files.

    The store keeps a mark for each file: its stamp, a colon, and a hash of how it was read.
    """

    stamps: dict[str, str]
    """By each file's name, a hash of its size and time."""
    reading: str
    """A hash of all else that decides what reading a file gives."""
    unchanged: set[str]
    """The files that an earlier run has read as they are now, in whatever way."""
    tallies: dict[str, Tally]
    """The counts of the files that need not be read."""

    @classmethod
    def of(
        cls, store: Store | None, files: Sequence[InputFile], options: ReadOptions, reread: bool
    ) -> Self:
        """Compare the input files with those that the store has on record."""
        forgotten = tombstones.count(store) if store else 0
        reading = _hash(VERSION, options, forgotten)
        stamps = {file.name: _hash(file.size, file.changed_at) for file in files if file.changed_at}
        known = cls(stamps, reading, unchanged=set(), tallies={})
        if store is None or reread:
            return known

        rows = store.dataset("files").to_table().sort_by("read_at").to_pylist()
        last = {row["file"]: row for row in rows}
        # The last export read wins, so an earlier one that changed is not read alone.
        follows_a_change = False
        for name, stamp in stamps.items():
            row = last.get(_hash(absolute(name)))
            if row is None:
                continue
            if row["mark"].partition(":")[0] == stamp:
                known.unchanged.add(name)
            if row["mark"] == f"{stamp}:{reading}" and not follows_a_change:
                known.tallies[name] = _tally(row)
            elif row["mark"] != f"{stamp}:":
                follows_a_change = True
        return known

    def unreported(self, store: Store, rejected: Sequence[Spool]) -> Iterator[pa.Table]:
        """Give the rejected rows, but for those that were reported before in an unchanged file."""
        if not self.unchanged:
            for spool in rejected:
                yield from spool.batches()
            return
        with database() as db:
            recorded = arrow_view(db, "recorded", store.dataset("rejects"))
            unchanged = arrow_view(db, "unchanged", pa.table({"file": sorted(self.unchanged)}))
            for spool in rejected:
                if not spool.rows:
                    continue
                db.read_parquet(str(spool.path), file_row_number=True).create_view("rejected")
                query = f"""
                    SELECT file, line, reason FROM rejected
                    ANTI JOIN (FROM {recorded} SEMI JOIN {unchanged} USING (file))
                        USING (file, line, reason)
                    ORDER BY file_row_number
                """
                yield from map(pa.table, db.sql(query).to_arrow_reader(BATCH_ROWS))

    def remember(
        self, store: Store, run: Run, tallies: Mapping[str, Tally], again: Collection[str]
    ) -> None:
        """Record the files that were read, of which the next run must read some `again`.

        Call it only once the store has their posts and their rejected rows.
        """
        rows = [
            {
                "file": _hash(absolute(name)),
                "mark": f"{self.stamps[name]}:{'' if name in again else self.reading}",
                "run": run.run,
                "read_at": run.started_at,
                "posts": tally.posts,
                "skips": json.dumps(
                    {reason: count for reason, count in tally.skips.items() if reason != REPORTED}
                ),
                "rejected": tally.rejected + tally.skips[REPORTED],
            }
            for name, tally in tallies.items()
            if name in self.stamps
        ]
        if rows:
            store.table("files").extend(pa.Table.from_pylist(rows, FILES))


def _tally(row: dict[str, Any]) -> Tally:
    skips = Counter(json.loads(row["skips"])) + Counter({REPORTED: row["rejected"]})
    return Tally(row["posts"], skips)


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
