"""Open DuckDB, for the joins and sorts that may not fit in memory. Nothing else opens it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from joblib import cpu_count

from harken.corpus.io.interrupts import interruptible
from harken.corpus.io.scratch import FolderFullError, scratch

Database = duckdb.DuckDBPyConnection


@contextmanager
def database() -> Iterator[Database]:
    """Open an empty database that downloads nothing, and spills to a private folder.

    An interrupted query leaves the block as KeyboardInterrupt, and a full folder as a JobError.
    """
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "memory_limit": "1GB",
        "threads": min(4, cpu_count()),
        "preserve_insertion_order": False,
        # Arrow sources have no statistics. With these off, the right side of a join is the one
        # held in memory, so that a query can keep text and embeddings out of it.
        "disabled_optimizers": "join_order,build_side_probe_side",
    }
    with (
        scratch() as folder,
        _explaining_errors(folder),
        duckdb.connect(folder / "work.duckdb", config=settings) as db,
        interruptible(db.interrupt),
    ):
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield db


@contextmanager
def _explaining_errors(folder: Path) -> Iterator[None]:
    """Raise the real cause of a DuckDB error.

    The cause is told by the message, which is all that survives an Arrow reader.
    """
    try:
        yield
    except (duckdb.Error, OSError, RuntimeError) as error:
        message = str(error)
        if message == "Query interrupted":
            raise KeyboardInterrupt from None
        # DuckDB has deleted what it spilled by now, so the disk no longer looks full.
        is_disk_full = str(folder) in message and "No space left on device" in message
        if is_disk_full or "max_temp_directory_size" in message:
            raise FolderFullError(folder.parent) from None
        raise


def count_of(db: Database, query: str, values: object = None) -> int:
    """Run a query that gives one number, and return the number."""
    count: int = db.execute(query, values).fetchall()[0][0]
    return count


def with_places(rows: pa.Table) -> pa.Table:
    """Number the rows in a new column, `place`, because queries keep no order."""
    return rows.append_column("place", pa.arange(0, rows.num_rows))
