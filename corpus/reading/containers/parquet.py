"""Parquet."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from corpus.reading.records import Chunk, Reading
from corpus.reading.streams import Stream

_ROWS = 2048


def chunks(stream: Stream, reading: Reading) -> Iterator[Chunk]:
    """A line is a row, counted from 1."""
    file = pq.ParquetFile(stream.data, buffer_size=1 << 20, pre_buffer=False)
    wanted = [field.name for field in file.schema_arrow if not _is_vector(field.type)]
    done = 0
    for batch in file.iter_batches(_ROWS, columns=wanted, use_threads=False):
        lines = list(range(done + 1, done + batch.num_rows + 1))
        done += batch.num_rows
        reading.share_read = done / file.metadata.num_rows
        yield Chunk(batch.to_pylist(), lines)


def _is_vector(kind: pa.DataType) -> bool:
    """An embedding beside the text would be most of the file, and is of no use here."""
    return bool(pa.types.is_floating(getattr(kind, "value_type", pa.null())))
