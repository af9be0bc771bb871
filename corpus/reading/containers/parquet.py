"""Read Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from harken.corpus.reading.records import Chunk, Reading, Row, chunked
from harken.corpus.reading.streams import Stream

_DECODED_ROWS = 128
_DECODED_BYTES = 32 << 20
_BUFFER_BYTES = 4 << 20


def chunks(stream: Stream, reading: Reading) -> Iterator[Chunk]:
    """Yield the file's records. A line is a row, counted from 1."""
    file = pq.ParquetFile(stream.data, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    for chunk in chunked(_rows(file, stream)):
        if chunk.lines:
            reading.share_read = chunk.lines[-1] / file.metadata.num_rows
            yield chunk


def _rows(file: pq.ParquetFile, stream: Stream) -> Iterator[Row]:
    wanted = [field.name for field in file.schema_arrow if not _is_vector(field.type)]
    line = 0
    for group in range(file.num_row_groups):
        rows = _DECODED_BYTES // _row_bytes(file.metadata, group, stream)
        rows = max(1, min(rows, _DECODED_ROWS))
        for batch in file.iter_batches(rows, row_groups=[group], columns=wanted, use_threads=False):
            size = sum(map(_decoded_bytes, batch.columns)) // max(batch.num_rows, 1)
            for record in batch.to_pylist():
                line += 1
                yield line, record, size


def _row_bytes(metadata: pq.FileMetaData, group: int, stream: Stream) -> int:
    """Estimate, from above, the size of one of the row group's rows once it is decoded.

    A text that repeats is stored once, in a dictionary, so the file's own sizes say too little.
    Reading one row with its dictionaries left whole shows the most that they can add to any row.
    """
    sizes = metadata.row_group(group)
    columns = map(sizes.column, range(sizes.num_columns))
    large = [
        column
        for column in columns
        if column.physical_type == "BYTE_ARRAY"
        and column.total_uncompressed_size > _DECODED_BYTES // _DECODED_ROWS
    ]
    mean: int = sizes.total_byte_size // max(sizes.num_rows, 1) + 1
    if not large:
        return mean
    probe = pq.ParquetFile(
        stream.data,
        metadata=metadata,
        read_dictionary=[column.path_in_schema for column in large if column.has_dictionary_page],
        buffer_size=1 << 16,
        pre_buffer=False,
    )
    paths = [column.path_in_schema for column in large]
    first_row = next(probe.iter_batches(1, row_groups=[group], columns=paths, use_threads=False))
    return mean + int(first_row.nbytes)


def _decoded_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return int(column.nbytes)


def _is_vector(kind: pa.DataType) -> bool:
    """Tell whether a column holds embeddings, which would be most of the file and of no use."""
    return bool(pa.types.is_floating(getattr(kind, "value_type", pa.null())))
