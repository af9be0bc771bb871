"""Make tables and views in a database, each under a name of its own.

No query can guess such a name. So a function that makes a table returns its name, and a function
that needs one takes the name as an argument.
"""

from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from harken.corpus.io.database import Database, count_of

_NUMBERS = count(1)


def new_table(db: Database, stem: str, query: str, values: object = None) -> str:
    """Keep the query's rows in a new table, and return its name."""
    name = _unique(stem)
    db.execute(f"CREATE TABLE {name} AS {query}", values)
    return name


def new_view(db: Database, stem: str, query: str) -> str:
    """Make a view of the query, and return its name."""
    name = _unique(stem)
    db.execute(f"CREATE TEMP VIEW {name} AS {query}")
    return name


def arrow_view(db: Database, stem: str, rows: pa.Table | ds.Dataset) -> str:
    """Make a view of an Arrow table or dataset, and return its name."""
    name = _unique(stem)
    db.register(name, rows)
    return name


def parquet_view(db: Database, stem: str, path: Path) -> str:
    """Make a view of a Parquet file, and return its name."""
    name = _unique(stem)
    db.read_parquet(str(path)).create_view(name)
    return name


def count_rows(db: Database, rows: str, values: object = None) -> int:
    """Count the rows of a table, or of anything else that may follow FROM."""
    return count_of(db, f"SELECT count(*) FROM {rows}", values)


def _unique(stem: str) -> str:
    return f"{stem}_{next(_NUMBERS)}"
