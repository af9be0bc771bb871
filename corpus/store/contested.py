"""Fetch the stored and the arrived rows of the contested keys, in order and in bounded memory."""

from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter

from harken.corpus.io.database import Database
from harken.corpus.schema import KEY, KEY_SQL
from harken.corpus.store.revisions import Row

_ROWS = 2048
# DuckDB sorts any number of short rows on disk, but runs out of memory on thousands of long ones.
# So the rows are sorted in turns, each of which holds only so many bytes of long posts.
_LONG_BYTES = 16_000
_TURN_BYTES = 64 << 20
# With its windows' embeddings and scores, a stored row is several times the size of its text.
_STORED_TO_TEXT = 4


def contested_rows(db: Database) -> Iterator[tuple[Row | None, Iterator[Row]]]:
    """For each key in the table `contested`, yield its stored row and its arrivals."""
    if not db.execute("SELECT 1 FROM contested LIMIT 1").fetchall():
        return  # This spares a scan of every embedding in the store.
    for _, group in groupby(_sorted_rows(db), itemgetter(*KEY)):
        first = next(group)
        yield (first, group) if first["arrival"] < 0 else (None, chain([first], group))  # noqa: B031


def _sorted_rows(db: Database) -> Iterator[Row]:
    db.execute(f"""
        CREATE TEMP VIEW candidates AS
        SELECT *, -1 AS arrival FROM current UNION ALL BY NAME SELECT * FROM arrived;

        CREATE TABLE sizes AS
        SELECT {KEY_SQL}, arrival,
            strlen(concat(title, text)) * if(arrival < 0, {_STORED_TO_TEXT}, 1) AS bytes
        FROM candidates SEMI JOIN contested USING ({KEY_SQL});

        CREATE TABLE turns AS
        SELECT {KEY_SQL}, arrival,
            sum(if(bytes > {_LONG_BYTES}, bytes, 0)) OVER (ORDER BY {KEY_SQL}, arrival)
                // {_TURN_BYTES} AS turn
        FROM sizes;
    """)
    for (turn,) in db.execute("SELECT DISTINCT turn FROM turns ORDER BY turn").fetchall():
        query = f"""
            SELECT * FROM candidates
            SEMI JOIN (FROM turns WHERE turn = {turn}) USING ({KEY_SQL}, arrival)
            ORDER BY {KEY_SQL}, arrival
        """
        for batch in db.sql(query).to_arrow_reader(_ROWS):
            yield from batch.to_pylist()
