"""Keep rows on disk, so that a job's memory does not grow with its input."""

from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harken.corpus.io import BATCH_ROWS

# Posts may be very long, so whatever is held at once is bounded by bytes as well as by rows.
_BATCH_BYTES = 16 << 20


class Spool:
    """A Parquet file that is filled by row or by table, and counts what it holds."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.schema = schema
        self.rows = 0
        self.bytes = 0
        # Without dictionaries, the size that the file states for a row group is its size in memory.
        self._writer = pq.ParquetWriter(path, schema, write_statistics=False, use_dictionary=False)
        self._single_rows: list[dict[str, Any]] = []
        self._single_characters = 0
        self._unwritten: list[pa.Table] = []
        self._unwritten_rows = 0
        self._unwritten_bytes = 0
        self._longest_row = 1

    def add(self, row: dict[str, Any]) -> None:
        """Append one row."""
        self._single_rows.append(row)
        texts = (value for value in row.values() if isinstance(value, str | bytes))
        self._single_characters += sum(map(len, texts))
        if len(self._single_rows) >= BATCH_ROWS or self._single_characters >= _BATCH_BYTES:
            self._gather()

    def extend(self, rows: pa.Table) -> None:
        """Append a table's rows, leaving out any column that the schema lacks."""
        rows = rows.select(self.schema.names).cast(self.schema)
        size = rows.nbytes
        self.rows += rows.num_rows
        self.bytes += size
        self._unwritten.append(rows)
        self._unwritten_rows += rows.num_rows
        self._unwritten_bytes += size
        if (
            max(len(self._unwritten), self._unwritten_rows) >= BATCH_ROWS
            or self._unwritten_bytes >= _BATCH_BYTES
        ):
            self._write()

    @property
    def batch_rows(self) -> int:
        """The most rows that a query of this file may hand over at once, if all are long."""
        return max(1, min(_BATCH_BYTES // self._longest_row, BATCH_ROWS))

    def batches(self) -> Iterator[pa.Table]:
        """Yield the finished file's rows in batches."""
        return read_spool(self.path, BATCH_ROWS)

    def parts(self, rows: int) -> list[list[int]]:
        """Split the numbers of the file's row groups into runs of about `rows` rows.

        A row group with more rows than that is a run of its own.
        """
        metadata = pq.read_metadata(self.path)
        groups = range(metadata.num_row_groups)
        starts = [0, *accumulate(metadata.row_group(group).num_rows for group in groups)]
        return [list(run) for _, run in groupby(groups, key=lambda group: starts[group] // rows)]

    def _gather(self) -> None:
        """Turn the rows that were added one by one into a table."""
        rows = self._single_rows
        self._single_rows = []
        self._single_characters = 0
        self.extend(pa.Table.from_pylist(rows, self.schema))

    def _write(self) -> None:
        if self._unwritten_rows:
            rows = pa.concat_tables(self._unwritten)
            self._longest_row = max(self._longest_row, _longest_row(rows))
            self._writer.write_table(rows)
        self._unwritten = []
        self._unwritten_rows = 0
        self._unwritten_bytes = 0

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
        for _, run in groupby(numbers, lambda number: ends[number] // _BATCH_BYTES):
            for batch in file.iter_batches(rows, row_groups=list(run), use_threads=False):
                yield pa.table(batch)


def _longest_row(rows: pa.Table) -> int:
    """Bound the bytes of text in any one row."""
    strings = (column for column in rows.columns if column.type == pa.string())
    return sum(pc.max(pc.binary_length(column)).as_py() or 0 for column in strings)
