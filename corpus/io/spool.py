"""Rows that wait on disk, so that a job's memory does not follow its input."""

from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harken.corpus.io import BATCH_ROWS

# Posts may be very long, so whatever is held at once is bounded by bytes as well as by rows.
_BYTES = 16 << 20


class Spool:
    """A Parquet file that is filled by row or by table, and counts what it holds."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.schema, self.rows, self.bytes = path, schema, 0, 0
        # Without dictionaries, the size that the file states for a row group is its size in memory.
        self._writer = pq.ParquetWriter(path, schema, write_statistics=False, use_dictionary=False)
        self._loose: list[dict[str, Any]] = []
        self._loose_characters = 0
        self._held: list[pa.Table] = []
        self._held_rows = 0
        self._held_bytes = 0
        self._longest_row = 1

    def add(self, row: dict[str, Any]) -> None:
        self._loose.append(row)
        self._loose_characters += sum(len(v) for v in row.values() if isinstance(v, str | bytes))
        if len(self._loose) >= BATCH_ROWS or self._loose_characters >= _BYTES:
            self._gather()

    def extend(self, rows: pa.Table) -> None:
        rows = rows.select(self.schema.names).cast(self.schema)
        size = rows.nbytes
        self.rows += rows.num_rows
        self.bytes += size
        self._held.append(rows)
        self._held_rows += rows.num_rows
        self._held_bytes += size
        if max(len(self._held), self._held_rows) >= BATCH_ROWS or self._held_bytes >= _BYTES:
            self._write()

    @property
    def batch_rows(self) -> int:
        """How many rows a query of this file may hand over at once, were all like the longest."""
        return max(1, min(_BYTES // self._longest_row, BATCH_ROWS))

    def batches(self) -> Iterator[pa.Table]:
        return read_spool(self.path, BATCH_ROWS)

    def parts(self, rows: int) -> list[list[int]]:
        """The file's row groups, in runs of about that many rows, or alone if they have more."""
        groups = pq.read_metadata(self.path)
        numbers = range(groups.num_row_groups)
        starts = [0, *accumulate(groups.row_group(number).num_rows for number in numbers)]
        return [list(run) for _, run in groupby(numbers, lambda number: starts[number] // rows)]

    def _gather(self) -> None:
        loose, self._loose = self._loose, []
        self._loose_characters = 0
        self.extend(pa.Table.from_pylist(loose, self.schema))

    def _write(self) -> None:
        if self._held_rows:
            rows = pa.concat_tables(self._held)
            self._longest_row = max(self._longest_row, _longest_row(rows))
            self._writer.write_table(rows)
        self._held = []
        self._held_rows = 0
        self._held_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writer:
            self._gather()
            self._write()


def read_spool(path: Path, rows: int, groups: list[int] | None = None) -> Iterator[pa.Table]:
    """Yield the file, or these row groups of it, in tables of `rows` rows, or fewer if long."""
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        numbers = range(file.num_row_groups) if groups is None else groups
        sizes = [file.metadata.row_group(number).total_byte_size for number in numbers]
        ends = dict(zip(numbers, accumulate(sizes), strict=True))
        for _, run in groupby(numbers, lambda number: ends[number] // _BYTES):
            for batch in file.iter_batches(rows, list(run), use_threads=False):
                yield pa.table(batch)


def _longest_row(rows: pa.Table) -> int:
    """Bound the bytes of text in any one row."""
    strings = (column for column in rows.columns if column.type == pa.string())
    return sum(pc.max(pc.binary_length(column)).as_py() or 0 for column in strings)
