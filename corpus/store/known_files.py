"""The input files that a store has taken in whole, so that no night reads them again.

A file that is not read still counts as it did, so a run's summary is the same either way.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from corpus import VERSION
from corpus.locations import absolute
from corpus.reading.batch import Tally
from corpus.reading.inputs import InputFile
from corpus.reading.options import ReadOptions
from corpus.store.runs import Run
from corpus.store.store import Store
from corpus.store.tables import FILES


@dataclass(frozen=True)
class KnownFiles:
    marks: dict[str, str]
    """By each file's name, a hash of all that decides what reading it gives."""
    tallies: dict[str, Tally]
    runs: dict[str, str]
    """This and the last are only of the files that need not be read."""

    @classmethod
    def of(
        cls, store: Store | None, files: Sequence[InputFile], options: ReadOptions, reread: bool
    ) -> Self:
        forgotten = store.table("tombstones").delta.count() if store else 0
        shared = VERSION, options, forgotten
        marks = {
            file.name: _hash(file.name, file.size, file.changed_at, shared)
            for file in files
            if file.changed_at
        }
        known = {}
        if store and marks and not reread:
            rows = store.dataset("files").to_table().sort_by("read_at").to_pylist()
            last = {row["file"]: row for row in rows}
            for name, mark in marks.items():
                if row := last.get(_hash(absolute(name))):
                    # The last export read wins, so an earlier one that changed is not read alone.
                    if row["mark"] != mark:
                        break
                    known[name] = row
        tallies = {
            name: Tally(row["posts"], Counter(json.loads(row["skips"])), row["rejected"])
            for name, row in known.items()
        }
        return cls(marks, tallies, {name: row["run"] for name, row in known.items()})

    def rejects(self, store: Store) -> Iterator[pa.Table]:
        """Those of the known files, from the runs that read them."""
        if own := {name: run for name, run in self.runs.items() if self.tallies[name].rejected}:
            wanted = pa.array([run + name for name, run in own.items()])
            for rows in store.dataset("rejects").to_batches(
                filter=pc.field("run").isin([*own.values()])
            ):
                found = pc.is_in(pc.binary_join_element_wise(rows["run"], rows["file"], ""), wanted)
                yield pa.table(rows.filter(found))

    def remember(self, store: Store, run: Run, tallies: Mapping[str, Tally]) -> None:
        """Only once the store has their posts and their rejected rows."""
        rows = [
            vars(tally)
            | {"file": _hash(absolute(name)), "mark": self.marks[name]}
            | {"run": run.run, "read_at": run.started_at, "skips": json.dumps(tally.skips)}
            for name, tally in tallies.items()
            if name in self.marks
        ]
        if rows:
            store.table("files").extend(pa.Table.from_pylist(rows, FILES))


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
