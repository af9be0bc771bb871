"""Write a table as Parquet, CSV or JSON lines, by the file's name."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import replacing

_Batches = Iterator[pa.RecordBatch]


def check_table_file(out: str) -> None:
    """Refuse a file name whose suffix is of no format that can be written."""
    if PurePosixPath(out).suffix.lower() not in _WRITERS:
        raise UsageError(f"--out must end in .parquet, .csv or .jsonl, and {out} does not.")


def write_batches(out: str, schema: pa.Schema, batches: _Batches) -> None:
    """Write the batches to one file, which appears only once it is whole."""
    with replacing(out) as file:
        _WRITERS[PurePosixPath(out).suffix.lower()](file, schema, batches)


def write_table(out: str, table: pa.Table) -> None:
    """Write a table to one file, which appears only once it is whole."""
    write_batches(out, table.schema, iter(table.to_batches()))


def _write_parquet(file: pa.NativeFile, schema: pa.Schema, batches: _Batches) -> None:
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_csv(file: pa.NativeFile, schema: pa.Schema, batches: _Batches) -> None:
    # A level's name is part of a column's, and may hold a quote.
    is_plain = not re.search(r'[",\r\n]', "".join(schema.names))
    options = pyarrow.csv.WriteOptions(quoting_header="none" if is_plain else "needed")
    with pyarrow.csv.CSVWriter(file, schema, write_options=options) as writer:
        for batch in batches:
            columns = [_escape_formulas(column) for column in batch.columns]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    if column.type != pa.string():
        return column
    marked = pc.replace_substring_regex(column, r"^([-=+@\t\r＝＋－＠])", r"'\1")
    is_negative_number = pc.match_substring_regex(column, r"^-\d+$")
    return pc.if_else(is_negative_number, column, marked)


def _write_json_lines(file: pa.NativeFile, schema: pa.Schema, batches: _Batches) -> None:
    for batch in batches:
        file.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


_WRITERS: dict[str, Callable[[pa.NativeFile, pa.Schema, _Batches], None]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
}
