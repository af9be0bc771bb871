"""The input files that a store has taken in whole, so that no night reads them again.

A file that is not read still counts as it did, so a run's summary is the same either way.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from corpus.locations import absolute
from corpus.reading.batch import Tally
from corpus.reading.inputs import InputFile
from corpus.reading.options import ReadOptions
from corpus.store.store import Store
from corpus.store.tables import FILES, REJECT


@dataclass(frozen=True)
class KnownFiles:
    marks: dict[str, str]
    """By each file's name, a hash of all that decides what reading it gives. It keeps no name."""
    tallies: dict[str, Tally]
    runs: dict[str, str]
    """This and the last are only of the files that are known."""

    @classmethod
    def of(
        cls, store: Store | None, files: Sequence[InputFile], options: ReadOptions, reread: bool
    ) -> Self:
        forgotten = store.table("tombstones").delta.count() if store else 0
        shared = version("harken"), options, forgotten
        marks = {
            file.name: hashlib.sha256(repr((own, shared)).encode()).hexdigest()
            for file in files
            if file.changed_at
            for own in [(file.name, absolute(file.name), file.size, file.changed_at)]
        }
        if reread or not (store and marks):
            return cls(marks, {}, {})
        wanted = pc.field("mark").isin(list(marks.values()))
        rows = {
            row["mark"]: row for row in store.dataset("files").to_table(filter=wanted).to_pylist()
        }
        known = {name: rows[mark] for name, mark in marks.items() if mark in rows}
        tallies = {
            name: Tally(row["posts"], Counter(json.loads(row["skips"])), row["rejected"])
            for name, row in known.items()
        }
        return cls(marks, tallies, {name: row["run"] for name, row in known.items()})

    def rejects(self, store: Store) -> Iterator[pa.Table]:
        """Those of the known files, from the runs that read them."""
        for name in (name for name, tally in self.tallies.items() if tally.rejected):
            own = (pc.field("run") == self.runs[name]) & (pc.field("file") == name)
            yield from map(pa.table, store.dataset("rejects").to_batches(REJECT.names, own))

    def remember(self, store: Store, run: str, tallies: Mapping[str, Tally]) -> None:
        """Only once the store has their posts and their rejected rows."""
        rows = [
            vars(tally) | {"mark": self.marks[name], "run": run, "skips": json.dumps(tally.skips)}
            for name, tally in tallies.items()
            if name in self.marks
        ]
        if rows:
            store.table("files").extend(pa.Table.from_pylist(rows, FILES))
