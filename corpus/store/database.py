"""DuckDB, for the joins and sorts that may not fit in memory. It is opened here alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from corpus.scratch import scratch

Database = duckdb.DuckDBPyConnection


@contextmanager
def database() -> Iterator[Database]:
    """An empty database that downloads nothing, and spills to a private folder."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "memory_limit": "1GB",
        "threads": 4,
        "preserve_insertion_order": False,
        # Arrow sources have no statistics. With these off, the right side of a join is the one
        # held in memory, so that a query can keep text and embeddings out of it.
        "disabled_optimizers": "join_order,build_side_probe_side",
    }
    with scratch() as folder, duckdb.connect(folder / "work.duckdb", config=settings) as db:
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield db


def count_of(db: Database, query: str, values: object = None) -> int:
    """The one number that the query gives."""
    count: int = db.execute(query, values).fetchall()[0][0]
    return count


def with_places(rows: pa.Table) -> pa.Table:
    """Queries keep no order, so `place` numbers the rows."""
    return rows.append_column("place", pa.arange(0, rows.num_rows))
