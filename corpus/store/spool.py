"""Rows that wait on disk, so that a job's memory does not follow its input."""

from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

_ROWS = 2048


class Spool:
    """A Parquet file that is filled by row or by table, and counts what it holds."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.schema, self.rows, self.bytes = path, schema, 0, 0
        self._writer = pq.ParquetWriter(path, schema, write_statistics=False)
        self._loose: list[dict[str, Any]] = []
        self._held: list[pa.Table] = []

    def add(self, row: dict[str, Any]) -> None:
        self._loose.append(row)
        if len(self._loose) >= _ROWS:
            self._gather()

    def extend(self, rows: pa.Table) -> None:
        self.rows += rows.num_rows
        self._held.append(rows.select(self.schema.names).cast(self.schema))
        self.bytes += self._held[-1].nbytes
        if len(self._held) >= _ROWS or sum(map(len, self._held)) >= _ROWS:
            self._write()

    def batches(self) -> Iterator[pa.Table]:
        return read_spool(self.path, _ROWS)

    def parts(self, rows: int) -> list[list[int]]:
        """The file's row groups, in runs of about that many rows, or alone if they have more."""
        groups = pq.read_metadata(self.path)
        numbers = range(groups.num_row_groups)
        starts = [0, *accumulate(groups.row_group(number).num_rows for number in numbers)]
        return [list(run) for _, run in groupby(numbers, lambda number: starts[number] // rows)]

    def _gather(self) -> None:
        loose, self._loose = self._loose, []
        self.extend(pa.Table.from_pylist(loose, self.schema))

    def _write(self) -> None:
        held, self._held = self._held, []
        if any(map(len, held)):
            self._writer.write_table(pa.concat_tables(held))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writer:
            self._gather()
            self._write()


def read_spool(path: Path, rows: int, groups: list[int] | None = None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        for batch in file.iter_batches(rows, groups, use_threads=False):
            yield pa.table(batch)
