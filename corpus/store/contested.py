"""Fetch the stored and the arrived rows of the contested keys, in order and in bounded memory."""

from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter

from harken.corpus.io import BATCH_ROWS
from harken.corpus.io.database import Database
from harken.corpus.io.sql import count_rows, new_table, new_view
from harken.corpus.schema import KEY, KEY_SQL
from harken.corpus.store.revisions import Row

# DuckDB sorts any number of short rows on disk, but runs out of memory on thousands of long ones.
# So the rows are sorted in turns, each of which holds only so many bytes of long posts.
_LONG_BYTES = 16_000
_TURN_BYTES = 64 << 20
# With its windows' embeddings and scores, a stored row is several times the size of its text.
_STORED_TO_TEXT = 4


def contested_rows(
    db: Database, contested: str, *, current: str, arrived: str
) -> Iterator[tuple[Row | None, Iterator[Row]]]:
    """Yield the `current` row, if any, and the `arrived` rows of each key in `contested`."""
    if not count_rows(db, contested):
        return  # This spares a scan of every embedding in the store.
    query = f"SELECT *, -1 AS arrival FROM {current} UNION ALL BY NAME SELECT * FROM {arrived}"
    candidates = new_view(db, "candidates", query)
    for _, rows in groupby(_sorted_rows(db, candidates, contested), itemgetter(*KEY)):
        yield _split_off_stored(rows)


def _split_off_stored(rows: Iterator[Row]) -> tuple[Row | None, Iterator[Row]]:
    first = next(rows)
    if first["arrival"] < 0:
        return first, rows
    return None, chain([first], rows)


def _sorted_rows(db: Database, candidates: str, contested: str) -> Iterator[Row]:
    sizes = new_table(
        db,
        "sizes",
        f"""
        SELECT {KEY_SQL}, arrival,
            strlen(concat(title, text)) * if(arrival < 0, {_STORED_TO_TEXT}, 1) AS bytes
        FROM {candidates} SEMI JOIN {contested} USING ({KEY_SQL})
        """,
    )
    turns = new_table(
        db,
        "turns",
        f"""
        SELECT {KEY_SQL}, arrival,
            sum(if(bytes > {_LONG_BYTES}, bytes, 0)) OVER (ORDER BY {KEY_SQL}, arrival)
                // {_TURN_BYTES} AS turn
        FROM {sizes}
        """,
    )
    for (turn,) in db.execute(f"SELECT DISTINCT turn FROM {turns} ORDER BY turn").fetchall():
        query = f"""
            SELECT * FROM {candidates}
            SEMI JOIN (FROM {turns} WHERE turn = {turn}) USING ({KEY_SQL}, arrival)
            ORDER BY {KEY_SQL}, arrival
        """
        for batch in db.sql(query).to_arrow_reader(BATCH_ROWS):
            yield from batch.to_pylist()
